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

typedef struct {
    const char *name;
    int type;
    ssize_t offset;
    int flags;
    const char *doc;
} py_member;

enum { PY_VARARGS = 1, PY_KEYWORDS = 2, PY_NOARGS = 4, PY_ONE_ARGUMENT = 8 };

typedef struct {
    const char *name;
    void *function;
    int flags;
    const char *doc;
} py_method;

/* The leading fields of PyTypeObject, which are the same from 3.7 to 3.15. */
struct py_type {
    py_object head;
    ssize_t size;
    const char *name;
    ssize_t basic_size;
    void *unused_1[6];
    py_object *(*repr)(py_object *);
    void *unused_2[8];
    void *as_buffer;
    unsigned long flags;
    const char *doc;
    int (*traverse)(py_object *, py_visit, void *);
    void *unused_3[2];
    ssize_t weak_list_offset;
    void *unused_4[3];
    const py_member *members;
    void *unused_5;
    py_type *base;
    py_object *dict;
    void *unused_6[2];
    ssize_t dict_offset;
    void *unused_7[4];
    int (*is_gc)(py_object *);
    py_object *bases, *mro;
};

#define PY_INLINE_VALUES (1UL << 2)
#define PY_MANAGED_WEAKREF (1UL << 3)
#define PY_MANAGED_DICT (1UL << 4)
#define PY_HEAP_TYPE (1UL << 9)
#define PY_HAVE_GC (1UL << 14)
#define PY_METHOD_DESCRIPTOR (1UL << 17)
#define PY_HAVE_VERSION_TAG (1UL << 18)
#define PY_LIST_SUBCLASS (1UL << 25)
#define PY_TUPLE_SUBCLASS (1UL << 26)
#define PY_STR_SUBCLASS (1UL << 28)
#define PY_DICT_SUBCLASS (1UL << 29)
#define PY_TYPE_SUBCLASS (1UL << 31)

/* The word at a byte offset of an object. */
#define PY_FIELD(type, object, offset) (*(type *)((char *)(object) + (offset)))

typedef int (*py_tracer)(py_object *, py_object *frame, int event, py_object *);

#define PY_FUNCTIONS(X)                                                                                                \
    X(int, Py_AddPendingCall, int (*)(void *), void *)                                                                 \
    X(py_object *, Py_BuildValue, const char *, ...)                                                                   \
    X(py_object *, Py_CompileStringExFlags, const char *, const char *, int, void *, int)                              \
    X(void, Py_DecRef, py_object *)                                                                                    \
    X(void, Py_IncRef, py_object *)                                                                                    \
    X(int, Py_IsInitialized, void)                                                                                     \
    X(int, PyArg_ParseTuple, py_object *, const char *, ...)                                                           \
    X(py_object *, PyCFunction_NewEx, py_method *, py_object *, py_object *)                                           \
    X(py_object *, PyDict_GetItemString, py_object *, const char *)                                                    \
    X(py_object *, PyDict_New, void)                                                                                   \
    X(int, PyDict_Next, py_object *, ssize_t *, py_object **, py_object **)                                            \
    X(ssize_t, PyDict_Size, py_object *)                                                                               \
    X(int, PyDict_Update, py_object *, py_object *)                                                                    \
    X(py_object *, PyFunction_New, py_object *, py_object *)                                                           \
    X(void, PyErr_Clear, void)                                                                                         \
    X(void, PyErr_Fetch, py_object **, py_object **, py_object **)                                                     \
    X(void, PyErr_NormalizeException, py_object **, py_object **, py_object **)                                        \
    X(void, PyErr_Restore, py_object *, py_object *, py_object *)                                                      \
    X(void, PyEval_SetTrace, py_tracer, py_object *)                                                                   \
    X(py_object *, PyFunction_GetClosure, py_object *)                                                                 \
    X(py_object *, PyFunction_GetCode, py_object *)                                                                    \
    X(py_object *, PyFunction_GetDefaults, py_object *)                                                                \
    X(py_object *, PyFunction_GetKwDefaults, py_object *)                                                              \
    X(py_object *, PyImport_GetModuleDict, void)                                                                       \
    X(void *, PyInterpreterState_Main, void)                                                                           \
    X(void *, PyInterpreterState_ThreadHead, void *)                                                                   \
    X(int, PyList_Append, py_object *, py_object *)                                                                    \
    X(py_object *, PyList_GetItem, py_object *, ssize_t)                                                               \
    X(py_object *, PyList_New, ssize_t)                                                                                \
    X(long long, PyLong_AsLongLongAndOverflow, py_object *, int *)                                                     \
    X(py_object *, PyLong_FromUnsignedLongLong, unsigned long long)                                                    \
    X(py_object *, PyMethod_New, py_object *, py_object *)                                                             \
    X(py_object *, PyModule_Create2, void *, int)                                                                      \
    X(void *, PyModule_GetState, py_object *)                                                                          \
    X(py_object *, PyObject_Call, py_object *, py_object *, py_object *)                                               \
    X(py_object *, PyObject_CallFunctionObjArgs, py_object *, ...)                                                     \
    X(py_object *, PyObject_CallMethodObjArgs, py_object *, py_object *, ...)                                          \
    X(void, PyObject_ClearWeakRefs, py_object *)                                                                       \
    X(void, PyObject_GC_Del, void *)                                                                                   \
    X(void, PyObject_GC_UnTrack, void *)                                                                               \
    X(py_object *, PyObject_GenericGetAttr, py_object *, py_object *)                                                  \
    X(py_object *, PyObject_GenericGetDict, py_object *, void *)                                                       \
    X(py_object *, PyObject_GetAttr, py_object *, py_object *)                                                         \
    X(py_object *, PyObject_GetAttrString, py_object *, const char *)                                                  \
    X(int, PyObject_IsTrue, py_object *)                                                                               \
    X(py_object *, PyObject_Repr, py_object *)                                                                         \
    X(int, PyObject_SetAttr, py_object *, py_object *, py_object *)                                                    \
    X(void *, PyThreadState_Get, void)                                                                                 \
    X(void *, PyThreadState_Next, void *)                                                                              \
    X(py_object *, PyTuple_GetItem, py_object *, ssize_t)                                                              \
    X(py_type *, PyType_FromSpec, void *)                                                                              \
    X(py_object *, PyType_GenericAlloc, py_type *, ssize_t)                                                            \
    X(int, PyType_IsSubtype, const py_type *, const py_type *)                                                         \
    X(uint32_t, PyUnicode_ReadChar, py_object *, ssize_t)                                                              \
    X(py_object *, PyUnicode_InternFromString, const char *)

#define PY_VARIABLES(X)                                                                                                \
    X(py_object *, none, "_Py_NoneStruct")                                                                             \
    X(py_object *, function_type, "PyFunction_Type")                                                                   \
    X(py_type **, exception, "PyExc_Exception")                                                                        \
    X(py_type **, memory_error, "PyExc_MemoryError")                                                                   \
    X(py_type **, recursion_error, "PyExc_RecursionError")

typedef struct {
#define PY_DECLARE(result, name, ...) result (*name)(__VA_ARGS__);
    PY_FUNCTIONS(PY_DECLARE)
#define PY_DECLARE_VARIABLE(type, name, symbol) type name;
    PY_VARIABLES(PY_DECLARE_VARIABLE)
} lt_python_api;

extern LT_HIDDEN lt_python_api py;

/* False if the interpreter lacks any of them, or its objects cannot be read. */
bool lt_python_api_load(void);

/* NULL if this version lacks it. */
void *lt_python_symbol(const char *name);

/* Keeps a new reference to `object` in `slot`. */
void lt_python_keep(py_object **slot, py_object *object);

/* The length of a list or a tuple; 0 for anything else, and for NULL. */
static inline ssize_t lt_count_items(const py_object *sequence) {
    return sequence && sequence->type->flags & (PY_LIST_SUBCLASS | PY_TUPLE_SUBCLASS) ? PY_FIELD(ssize_t, sequence, 16)
                                                                                      : 0;
}

/* Borrowed. `index` is below lt_count_items. */
static inline py_object *lt_item(py_object *sequence, ssize_t index) {
    return (sequence->type->flags & PY_LIST_SUBCLASS ? py.PyList_GetItem : py.PyTuple_GetItem)(sequence, index);
}

#define PY_NONE py.Py_BuildValue("")

#endif
