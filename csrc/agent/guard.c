#include "agent/guard.h"

#include "agent/frames.h"
#include "agent/native.h"
#include "agent/text.h"
#include "core/notes.h"
#include "stacks/interpreter.h"

#define MOST_COMPILERS 4
#define EXCEPTION_ARGUMENTS 24 /* the offset of `args` in an exception */
#define THREADS_OVERFLOWED 36  /* the offset of `overflowed` in a PyThreadState, before 3.10 */

typedef struct py_traceback {
    py_object head;
    struct py_traceback *next;
    py_object *frame;
} py_traceback;

/* These exist from 3.9. */
static void *(*frame_evaluator)(void *interpreter);
static void *default_evaluator;

/* These exist from 3.11. */
static void (*suspend_tracing)(void *thread), (*resume_tracing)(void *thread);

static py_object *compilers[MOST_COMPILERS];
static size_t compiler_count;

void lt_guard_init(void) {
    frame_evaluator = lt_python_symbol("_PyInterpreterState_GetEvalFrameFunc");
    default_evaluator = lt_python_symbol("_PyEval_EvalFrameDefault");
    suspend_tracing = lt_python_symbol("PyThreadState_EnterTracing");
    resume_tracing = lt_python_symbol("PyThreadState_LeaveTracing");
}

bool lt_has_overflowed(void) {
    return lt_python_version() < 0x030a && PY_FIELD(char, py.PyThreadState_Get(), THREADS_OVERFLOWED);
}

void lt_restore_overflowed(bool overflowed) {
    if (!overflowed && lt_has_overflowed())
        PY_FIELD(char, py.PyThreadState_Get(), THREADS_OVERFLOWED) = 0;
}

lt_raised lt_take_exception(void) {
    lt_raised error;
    py.PyErr_Fetch(&error.type, &error.value, &error.traceback);
    if (error.type)
        py.PyErr_NormalizeException(&error.type, &error.value, &error.traceback);
    return error;
}

void lt_drop_exception(lt_raised error) {
    py.Py_DecRef(error.type);
    py.Py_DecRef(error.value);
    py.Py_DecRef(error.traceback);
}

static py_object *file_of(const py_traceback *entry) {
    return lt_code_file(lt_frame_code(lt_python_frame_of(entry->frame)));
}

/* Of an exception that came out of the agent's own frames. Another thread can raise one there, through
 * PyThreadState_SetAsyncExc, but only as a bare class. */
static bool is_fault(const py_object *error) {
    const py_type *type = error->type;
    bool built_in = !(type->flags & PY_HEAP_TYPE) && py.PyType_IsSubtype(type, *py.exception);
    return built_in && (type == *py.memory_error || lt_count_items(PY_FIELD(py_object *, error, EXCEPTION_ARGUMENTS)));
}

static void report(const py_type *type, py_traceback *place) {
    static bool reported;
    if (reported)
        return;
    reported = true;
    LT_TEXT(file, LT_LONGEST_FILE);
    LT_TEXT(message, LT_LONGEST_NAME);
    lt_text_add(&message, "Epochs or holders may be missing: the agent met %s in ", type->name);
    lt_text_add_str(&file, place ? file_of(place) : NULL);
    const char *name = strrchr(file.chars, '/');
    py_object *line = name ? py.PyObject_GetAttrString(&place->head, "tb_lineno") : NULL;
    int overflow;
    if (line)
        lt_text_add(&message, "%.*s:%lld", (int)strlen(name) - 2, name + 1,
                    py.PyLong_AsLongLongAndOverflow(line, &overflow));
    else
        lt_text_add(&message, "native code");
    py.Py_DecRef(line);
    py.PyErr_Clear();
    lt_text_add(&message, ". The job is not affected.");
    lt_notice("agent", message.chars);
}

/* The agent calls no Python of the job's, so a frame of the job's beyond its own is a signal handler's or a debugger's.
 * Such an exception goes on, without the agent's frames. Returns whether the exception was the agent's. */
static bool forgive(void) {
    lt_raised error = lt_take_exception();
    py_traceback *foreign = (py_traceback *)error.traceback, *last = NULL;
    for (; foreign; foreign = foreign->next) {
        lt_author author = lt_author_of(file_of(foreign));
        if (author == LT_AGENTS)
            last = foreign;
        else if (author != LT_IMPORTERS)
            break;
    }
    bool ours = !error.value || error.value->type == *py.recursion_error || (!foreign && is_fault(error.value));
    if (!ours) {
        lt_python_keep(&error.traceback, foreign ? &foreign->head : py.none);
        py.PyErr_Restore(error.type, error.value, error.traceback);
        return false;
    }
    /* A job that lives at the edge of its stack or its memory is no news. */
    if (error.value && error.value->type != *py.recursion_error && error.value->type != *py.memory_error)
        report(error.value->type, last);
    lt_drop_exception(error);
    return true;
}

py_object *lt_native_add_compiler(py_object *module, py_object *set_callback) {
    (void)module;
    if (compiler_count < MOST_COMPILERS)
        lt_python_keep(&compilers[compiler_count++], set_callback);
    return PY_NONE;
}

static py_object *switch_compiler(size_t number, py_object *callback) {
    py_object *before = py.PyObject_CallFunctionObjArgs(compilers[number], callback, NULL);
    if (!before)
        py.PyErr_Clear();
    return before;
}

bool lt_may_be_compiling(void) {
    return frame_evaluator && frame_evaluator(py.PyInterpreterState_Main()) != default_evaluator;
}

/* The interpreter's frame evaluator serves every thread, so each compiler is asked to spare this thread instead. */
static void hide(py_object **callbacks) {
    if (compiler_count && (!frame_evaluator || lt_may_be_compiling()))
        for (size_t i = 0; i < compiler_count; i++)
            callbacks[i] = switch_compiler(i, py.none);
    if (suspend_tracing)
        suspend_tracing(py.PyThreadState_Get());
}

static void show(py_object **callbacks) {
    lt_raised error;
    py.PyErr_Fetch(&error.type, &error.value, &error.traceback);
    if (resume_tracing)
        resume_tracing(py.PyThreadState_Get());
    for (size_t i = MOST_COMPILERS; i--;) {
        if (callbacks[i] && callbacks[i] != py.none)
            py.Py_DecRef(switch_compiler(i, callbacks[i]));
        py.Py_DecRef(callbacks[i]);
    }
    py.PyErr_Restore(error.type, error.value, error.traceback);
}

static py_object *call(py_object *function, py_object *arguments, py_object *keywords) {
    py_object *callbacks[MOST_COMPILERS] = {0};
    bool overflowed = lt_has_overflowed();
    hide(callbacks);
    py_object *result = py.PyObject_Call(function, arguments, keywords);
    if (!result && forgive())
        result = PY_NONE;
    show(callbacks);
    lt_restore_overflowed(overflowed);
    return result;
}

py_object *lt_call_agent(py_object *function, py_object *arguments) {
    if (!arguments) {
        py.PyErr_Clear();
        return PY_NONE;
    }
    py_object *result = call(function, arguments, NULL);
    py.Py_DecRef(arguments);
    return result;
}

py_object *lt_native_guarded(py_object *module, py_object *function) {
    (void)module;
    static py_method method = {"guarded", call, PY_VARARGS | PY_KEYWORDS, NULL};
    return py.PyCFunction_NewEx(&method, function, NULL);
}
