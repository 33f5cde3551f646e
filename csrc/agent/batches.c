/* Counts the batches of a pass that has nothing new to tell, with none of the agent's Python. */
#include <limits.h>

#include "agent/native.h"

static struct {
    py_object *token;
    uintptr_t iterator; /* only compared, and 0 while no pass is steady */
    int trained;
    unsigned long long backwards, batches, last;
} steady;

py_object *lt_native_begin_steady(py_object *module, py_object *arguments) {
    (void)module;
    py_object *token;
    unsigned long iterator;
    if (!py.PyArg_ParseTuple(arguments, "OkpK", &token, &iterator, &steady.trained, &steady.backwards))
        return NULL;
    steady.iterator = iterator;
    steady.batches = 0;
    lt_python_keep(&steady.token, token);
    return PY_NONE;
}

py_object *lt_native_end_steady(py_object *module, py_object *unused) {
    (void)module, (void)unused;
    unsigned long long batches = steady.batches;
    steady.iterator = steady.batches = 0;
    return batches ? py.Py_BuildValue("OKd", steady.token, batches, (double)steady.last / 1e9) : PY_NONE;
}

static bool is_steady(py_object *iterator) {
    return (uintptr_t)iterator == steady.iterator && (steady.trained || lt_agent_backwards() == steady.backwards);
}

py_object *lt_native_call_next(py_object *module, py_object *arguments, py_object *keywords) {
    py_object *iterator = py.PyTuple_GetItem(arguments, 3);
    if (!iterator)
        py.PyErr_Clear();
    if (!iterator || !is_steady(iterator))
        return lt_native_call(module, arguments, keywords);
    py_object *own = py.PyTuple_GetSlice(arguments, 3, SSIZE_MAX), *token = steady.token;
    if (!own)
        return NULL;
    py.Py_IncRef(token);
    py_object *batch = py.PyObject_Call(py.PyTuple_GetItem(arguments, 0), own, keywords);
    uint64_t now = lt_now();
    if (batch && steady.iterator == (uintptr_t)iterator && !lt_agent_visit_is_due(now))
        steady.batches++, steady.last = now;
    else
        batch = lt_agent_finish(py.PyTuple_GetItem(arguments, 2), token, batch);
    py.Py_DecRef(token);
    py.Py_DecRef(own);
    return batch;
}
