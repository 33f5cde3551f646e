/* The little of CPython's API that the agent's native module needs, looked up by name in the running
 * interpreter. Unlike a hook, all that is in this folder runs with the GIL held, but for lt_agent_poke. */
#ifndef LT_AGENT_PYTHON_H
#define LT_AGENT_PYTHON_H

#include <sys/types.h>

#include "core/shim.h"

typedef struct py_type py_type;

typedef struct {
    ssize_t references;
    py_type *type;
} py_object;

typedef int (*py_visit)(py_object *, void *);

/* The leading fields of PyTypeObject, which are the same from 3.7 to 3.14. */
struct py_type {
    py_object head;
    ssize_t size;
    const char *name;
    void *unused_1[17];
    unsigned long flags;
    const char *doc;
    int (*traverse)(py_object *, py_visit, void *);
    void *unused_2[8];
    py_type *base;
    py_object *dict;
    void *unused_3[7];
    int (*is_gc)(py_object *);
};

#define PY_MANAGED_DICT_OR_WEAKREF (3UL << 3)
#define PY_HEAP_TYPE (1UL << 9)
#define PY_HAVE_GC (1UL << 14)

/* The word at a byte offset of an object. */
#define PY_FIELD(type, object, offset) (*(type *)((char *)(object) + (offset)))

#define PY_FUNCTIONS(X)                                                                                                \
    X(int, Py_AddPendingCall, int (*)(void *), void *)                                                                 \
    X(py_object *, Py_BuildValue, const char *, ...)                                                                   \
    X(void, Py_DecRef, py_object *)                                                                                    \
    X(void, Py_IncRef, py_object *)                                                                                    \
    X(int, Py_IsInitialized, void)                                                                                     \
    X(int, PyArg_ParseTuple, py_object *, const char *, ...)                                                           \
    X(py_object *, PyDict_GetItem, py_object *, py_object *)                                                           \
    X(py_object *, PyDict_GetItemString, py_object *, const char *)                                                    \
    X(py_object *, PyDict_New, void)                                                                                   \
    X(int, PyDict_Next, py_object *, ssize_t *, py_object **, py_object **)                                            \
    X(int, PyDict_SetItem, py_object *, py_object *, py_object *)                                                      \
    X(void, PyErr_Clear, void)                                                                                         \
    X(void, PyErr_Fetch, py_object **, py_object **, py_object **)                                                     \
    X(void, PyErr_NormalizeException, py_object **, py_object **, py_object **)                                        \
    X(void, PyErr_Restore, py_object *, py_object *, py_object *)                                                      \
    X(py_object *, PyErr_Occurred, void)                                                                               \
    X(py_object *, PyErr_NoMemory, void)                                                                               \
    X(py_object *, PyInstanceMethod_New, py_object *)                                                                  \
    X(int, PyList_Append, py_object *, py_object *)                                                                    \
    X(py_object *, PyList_GetItem, py_object *, ssize_t)                                                               \
    X(py_object *, PyList_New, ssize_t)                                                                                \
    X(ssize_t, PyList_Size, py_object *)                                                                               \
    X(py_object *, PyLong_FromUnsignedLongLong, unsigned long long)                                                    \
    X(py_object *, PyModule_Create2, void *, int)                                                                      \
    X(py_object *, PyObject_Call, py_object *, py_object *, py_object *)                                               \
    X(py_object *, PyObject_CallFunctionObjArgs, py_object *, ...)                                                     \
    X(py_object *, PyObject_GenericGetDict, py_object *, void *)                                                       \
    X(int, PyObject_IsTrue, py_object *)                                                                               \
    X(void *, PyThreadState_Get, void)                                                                                 \
    X(py_object *, PyTuple_GetItem, py_object *, ssize_t)                                                              \
    X(py_object *, PyTuple_GetSlice, py_object *, ssize_t, ssize_t)                                                    \
    X(py_object *, PyUnicode_InternFromString, const char *)

typedef struct {
#define PY_DECLARE(result, name, ...) result (*name)(__VA_ARGS__);
    PY_FUNCTIONS(PY_DECLARE)
    py_object *none;
} lt_python_api;

extern LT_HIDDEN lt_python_api py;

/* False if the interpreter lacks any of them. */
bool lt_python_api_load(void);

/* Keeps a new reference to `object` in `slot`. */
void lt_python_keep(py_object **slot, py_object *object);

/* Whether something, such as torch.compile, would take over the frames of a Python function called now. */
bool lt_python_frames_intercepted(void);

/* Between these two, no compiler takes over frames, and from Python 3.11 no debugger or profiler sees them.
 * The second takes what the first returned. */
void *lt_python_hide(void);
void lt_python_show(void *evaluator);

#define PY_NONE py.Py_BuildValue("")

#endif
