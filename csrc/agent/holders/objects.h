/* What a search knows of Python objects. It reads them in place and writes to none, not even to a
 * reference count, so it runs none of the job's code and copies no page of a forked worker. */
#ifndef LT_AGENT_OBJECTS_H
#define LT_AGENT_OBJECTS_H

#include "agent/python.h"

typedef enum {
    LT_PLAIN, /* its type's tp_traverse tells all */
    LT_ATOM,  /* leads to nothing, or only to code */
    LT_MODULE,
    LT_CLASS,
    LT_FUNCTION,
    LT_CELL,
    LT_FRAME, /* or a traceback */
    LT_CACHE, /* of functools.lru_cache */
    LT_BUFFER,
    LT_ARRAY,
    LT_TENSOR,
    LT_MAPPING,
    LT_FILE,
    /* The containers. */
    LT_DICT,
    LT_SEQUENCE,
    LT_SET,
    LT_DEQUE,
} lt_object_kind;

/* Byte offsets of fields; 0 if the type has no such field. */
typedef struct {
    const char *name;
    lt_object_kind kind;
    uint16_t length;
    uint16_t data;  /* points to a block of its own */
    uint16_t child; /* a reference that tp_traverse does not report, or the only one that matters */
} lt_object_layout;

/* What an instance of a class of the standard library stands for. */
typedef enum { LT_THREAD_HANDLE, LT_CHILD_HANDLE, LT_DESCRIPTOR_HANDLE, LT_BOUND_HANDLE } lt_handle_kind;

typedef struct {
    const char *module, *name, *attribute; /* the attribute has the number */
    lt_handle_kind kind;
} lt_handle;

typedef struct {
    const py_type *type;
    const lt_object_layout *layout;
    const lt_handle *handle; /* or NULL */
    uint8_t prefix;          /* the bytes of an instance's block that lie before it */
    bool is_foreign;         /* it is defined by an extension, and may hold memory that cannot be seen */
} lt_traits;

/* Call at the start of each search: the types that the last one met may be gone. */
void lt_objects_begin(void);

lt_traits lt_traits_of(const py_object *object);

static inline lt_object_kind lt_kind_of(const py_object *object) {
    return lt_traits_of(object).layout->kind;
}

/* Whether its type is the built-in one of this name. */
bool lt_is_exactly(const py_object *object, const char *name);

/* Items, elements or characters; 0 for what has no length. */
size_t lt_length_of(py_object *object);

/* The number that an object with a handle has, or -1. */
long long lt_handle_of(py_object *object, const lt_handle *handle);

/* The bytes that the garbage collector keeps before an object. */
size_t lt_gc_header(void);

/* Calls back with what tp_traverse reports. */
void lt_traverse(py_object *object, py_visit visit, void *context);

/* Whether a dictionary is a module's, which functions and frames refer to but do not own. */
bool lt_is_globals(py_object *dict);

/* The type, or its base, that was not made by a class statement. */
const py_type *lt_native_base(const py_type *type);

static inline size_t lt_hash_address(const void *address) {
    return (uintptr_t)address * 0x9e3779b97f4a7c15ULL >> 32;
}

#endif
