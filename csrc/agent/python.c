#include "agent/python.h"

#include <dlfcn.h>

lt_python_api py;

/* These exist from 3.9. */
static void *(*current_interpreter)(void);
static void *(*frame_evaluator)(void *interpreter);
static void (*set_frame_evaluator)(void *interpreter, void *evaluator);
static void *default_evaluator;

/* These exist from 3.11. */
static void (*suspend_tracing)(void *thread), (*resume_tracing)(void *thread);

static void *find(const char *name) {
    void *found = lt_real_dlsym()(RTLD_DEFAULT, name);
    if (!found)
        dlerror();
    return found;
}

bool lt_python_api_load(void) {
#define PY_LOAD(result, name, ...)                                                                                     \
    if (!(py.name = find(#name)))                                                                                      \
        return false;
    PY_FUNCTIONS(PY_LOAD)
    current_interpreter = find("PyInterpreterState_Get");
    frame_evaluator = find("_PyInterpreterState_GetEvalFrameFunc");
    set_frame_evaluator = find("_PyInterpreterState_SetEvalFrameFunc");
    default_evaluator = find("_PyEval_EvalFrameDefault");
    suspend_tracing = find("PyThreadState_EnterTracing");
    resume_tracing = find("PyThreadState_LeaveTracing");
    return (py.none = find("_Py_NoneStruct")) != NULL;
}

void lt_python_keep(py_object **slot, py_object *object) {
    py_object *old = *slot;
    py.Py_IncRef(object);
    *slot = object;
    py.Py_DecRef(old);
}

bool lt_python_frames_intercepted(void) {
    return current_interpreter && frame_evaluator && set_frame_evaluator && default_evaluator &&
           frame_evaluator(current_interpreter()) != default_evaluator;
}

void *lt_python_hide(void) {
    void *evaluator = lt_python_frames_intercepted() ? frame_evaluator(current_interpreter()) : NULL;
    if (evaluator)
        set_frame_evaluator(current_interpreter(), default_evaluator);
    if (suspend_tracing)
        suspend_tracing(py.PyThreadState_Get());
    return evaluator;
}

void lt_python_show(void *evaluator) {
    if (resume_tracing)
        resume_tracing(py.PyThreadState_Get());
    if (evaluator && !lt_python_frames_intercepted())
        set_frame_evaluator(current_interpreter(), evaluator);
}
