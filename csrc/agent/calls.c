/* Watching the job's functions from C, so that no frame of the agent's is in a traceback, in a
 * recorded stack, or between a warning and the caller that it blames. */
#include <limits.h>

#include "agent/native.h"

typedef struct {
    py_object *type, *value, *traceback;
} raised;

static py_object *judge;
static uint64_t backwards;

static raised take_exception(void) {
    raised error;
    py.PyErr_Fetch(&error.type, &error.value, &error.traceback);
    if (error.type)
        py.PyErr_NormalizeException(&error.type, &error.value, &error.traceback);
    return error;
}

static void drop(raised error) {
    py.Py_DecRef(error.type);
    py.Py_DecRef(error.value);
    py.Py_DecRef(error.traceback);
}

static py_object *or_none(py_object *object) {
    return object ? object : py.none;
}

py_object *lt_native_on_error(py_object *module, py_object *function) {
    (void)module;
    lt_python_keep(&judge, function);
    return PY_NONE;
}

bool lt_agent_forgive(void) {
    raised error = take_exception();
    py_object *verdict = py.PyObject_CallFunctionObjArgs(judge, or_none(error.value), or_none(error.traceback), NULL);
    /* The judge itself fails at the recursion limit, which is then what stopped the agent too. */
    bool ours = !verdict || py.PyObject_IsTrue(verdict);
    py.Py_DecRef(verdict);
    py.PyErr_Clear();
    if (ours)
        drop(error);
    else
        py.PyErr_Restore(error.type, error.value, error.traceback);
    return ours;
}

py_object *lt_agent_finish(py_object *after, py_object *token, py_object *result) {
    raised error = take_exception();
    void *evaluator = lt_python_hide();
    py_object *done = py.PyObject_CallFunctionObjArgs(after, token, or_none(result), or_none(error.value),
                                                      or_none(error.traceback), NULL);
    lt_python_show(evaluator);
    if (!done && !lt_agent_forgive()) {
        drop(error);
        py.Py_DecRef(result);
        return NULL;
    }
    py.Py_DecRef(done);
    py.PyErr_Restore(error.type, error.value, error.traceback);
    return result;
}

py_object *lt_native_call(py_object *module, py_object *arguments, py_object *keywords) {
    (void)module;
    py_object *after = py.PyTuple_GetItem(arguments, 2);
    py_object *own = after ? py.PyTuple_GetSlice(arguments, 3, SSIZE_MAX) : NULL;
    if (!own)
        return NULL;
    py_object *function = py.PyTuple_GetItem(arguments, 0), *before = py.PyTuple_GetItem(arguments, 1);
    void *evaluator = lt_python_hide();
    py_object *token = py.PyObject_CallFunctionObjArgs(before, own, or_none(keywords), NULL);
    lt_python_show(evaluator);
    py_object *result = NULL;
    if (token || lt_agent_forgive()) {
        result = py.PyObject_Call(function, own, keywords);
        if (token && token != py.none && after != py.none)
            result = lt_agent_finish(after, token, result);
    }
    py.Py_DecRef(token);
    py.Py_DecRef(own);
    return result;
}

py_object *lt_native_count_backward(py_object *module, py_object *arguments) {
    (void)module;
    py_object *keywords = py.PyTuple_GetItem(arguments, 1);
    if (!keywords)
        return NULL;
    /* torch.autograd.grad shares the engine's entry, and evaluation may call it too. */
    py_object *accumulate = keywords == py.none ? NULL : py.PyDict_GetItemString(keywords, "accumulate_grad");
    backwards += !accumulate || py.PyObject_IsTrue(accumulate) > 0;
    return PY_NONE;
}

uint64_t lt_agent_backwards(void) {
    return backwards;
}

py_object *lt_native_backwards(py_object *module, py_object *unused) {
    (void)module, (void)unused;
    return py.PyLong_FromUnsignedLongLong(backwards);
}
