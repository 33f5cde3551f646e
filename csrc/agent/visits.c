/* Gives the agent a turn now and then, with no thread and no signal of its own. */
#include <errno.h>

#include "agent/agent.h"
#include "agent/native.h"

#define NEVER UINT64_MAX
#define RETRY_NANOSECONDS 100000000

/* Only the main thread runs pending calls. It alone asks for them too, so the lock of their queue is
 * never held by the asker, nor by a thread that a fork from the main thread leaves behind. */
static LT_THREAD_LOCAL bool main_thread;
static py_object *visitor;
static uint64_t due = NEVER;
static bool queued;

static int visit(void *unused) {
    (void)unused;
    queued = false;
    if (due == NEVER)
        return 0;
    due = lt_now() + RETRY_NANOSECONDS;
    if (lt_python_frames_intercepted())
        return 0;
    void *evaluator = lt_python_hide();
    py_object *result = py.PyObject_CallFunctionObjArgs(visitor, NULL);
    lt_python_show(evaluator);
    py.Py_DecRef(result);
    return result || lt_agent_forgive() ? 0 : -1;
}

bool lt_agent_visit_is_due(uint64_t now) {
    return now >= due;
}

void lt_agent_poke(void) {
    if (!main_thread || queued || lt_roughly_now() < due || !py.Py_IsInitialized())
        return;
    int saved = errno;
    queued = true;
    if (py.Py_AddPendingCall(visit, NULL) != 0)
        queued = false;
    errno = saved;
}

py_object *lt_native_visit_with(py_object *module, py_object *function) {
    (void)module;
    lt_python_keep(&visitor, function);
    main_thread = true;
    queued = false;
    return PY_NONE;
}

py_object *lt_native_visit_after(py_object *module, py_object *arguments) {
    (void)module;
    double seconds;
    if (!py.PyArg_ParseTuple(arguments, "d", &seconds))
        return NULL;
    due = seconds < 0 ? NEVER : lt_now() + (uint64_t)(seconds * 1e9);
    return PY_NONE;
}
