/* The shim doubles as an extension module, which costs a job's start far less than ctypes would. */
#include "agent/native.h"

#include <string.h>

#include "agent/agent.h"
#include "agent/frames.h"
#include "agent/guard.h"
#include "agent/interpreter_state.h"
#include "core/notes.h"
#include "core/ring.h"
#include "stacks/interpreter.h"
#include "stacks/layout.h"

#define STABLE_ABI 3

typedef struct {
    py_object head;
    void *base[3];
    const char *name, *doc;
    ssize_t state_size;
    py_method *methods;
    void *unused[4];
} py_module_definition;

py_object *lt_native_note(py_object *module, py_object *arguments) {
    (void)module;
    const char *json;
    int snapshot;
    if (!py.PyArg_ParseTuple(arguments, "sp", &json, &snapshot))
        return NULL;
    lt_note(snapshot ? LT_NOTE_SNAPSHOT : 0, 0, json, strlen(json));
    return PY_NONE;
}

py_object *lt_native_label(py_object *module, py_object *unused) {
    (void)module, (void)unused;
    return py.PyLong_FromUnsignedLongLong(lt_label());
}

py_object *lt_native_active(py_object *module, py_object *unused) {
    (void)module, (void)unused;
    bool is_main = lt_interpreter_of(py.PyThreadState_Get()) == py.PyInterpreterState_Main();
    return py.PyLong_FromUnsignedLongLong(lt_active() && is_main);
}

py_object *lt_native_attributes(py_object *module, py_object *object) {
    (void)module;
    /* From 3.12 a built-in class keeps its dictionary elsewhere, and must not be given one. */
    if (object->type->flags & PY_TYPE_SUBCLASS && !((py_type *)object)->dict)
        return py.PyDict_New();
    py_object *dict = py.PyObject_GenericGetDict(object, NULL);
    if (dict)
        return dict;
    py.PyErr_Clear();
    return py.PyDict_New();
}

#define LIST_NATIVE(name, flags) {#name, lt_native_##name, flags, NULL},
static py_method methods[] = {LT_NATIVE_FUNCTIONS(LIST_NATIVE){0}};

static py_module_definition definition = {
    .head = {.references = 1}, .name = "_leaktrace_agent.native", .state_size = -1, .methods = methods};

bool lt_agent_prepare(void) {
    if (!lt_python_version())
        lt_interpreter_init();
    if (!lt_python_api_load())
        return false;
    lt_frames_init();
    lt_guard_init();
    return true;
}

LT_EXPORT py_object *PyInit__leaktrace_native(void) {
    if (!lt_agent_prepare()) {
        lt_notice("agent", "Epochs and holders are missing: the agent cannot run in this build of Python.");
        return NULL;
    }
    return py.PyModule_Create2(&definition, STABLE_ABI);
}
