/* Python's way to replace its allocators. These layouts and functions are the same in every CPython since 3.5. */
#ifndef LT_PYTHON_ALLOCATORS_H
#define LT_PYTHON_ALLOCATORS_H

#include "core/shim.h"

enum { LT_RAW_DOMAIN, LT_MEM_DOMAIN, LT_OBJECT_DOMAIN, LT_PYTHON_DOMAINS };

typedef struct {
    void *context;
    void *(*malloc)(void *, size_t);
    void *(*calloc)(void *, size_t, size_t);
    void *(*realloc)(void *, void *, size_t);
    void (*free)(void *, void *);
} lt_python_allocator;

typedef struct {
    void *context;
    void *(*allocate)(void *, size_t);
    void (*free)(void *, void *, size_t);
} lt_arena_allocator;

#define LT_FROM_PYTHON extern __attribute__((weak, visibility("default")))
LT_FROM_PYTHON void PyMem_GetAllocator(int, lt_python_allocator *), PyMem_SetAllocator(int, lt_python_allocator *);
LT_FROM_PYTHON void PyObject_GetArenaAllocator(lt_arena_allocator *), PyObject_SetArenaAllocator(lt_arena_allocator *);

#endif
