/* The memory of a free-threaded Python, none of whose objects reach malloc.
 *
 * Its garbage collector finds objects by walking the heaps of its own mimalloc, so none may be sent to malloc as
 * pymalloc.c does. Each allocator is wrapped whole instead, as by tracemalloc. That happens before main, and the
 * wrappers change no shared state of their own, so they need no lock. */
#include "core/blocks.h"
#include "hooks/heap.h"
#include "hooks/hooks.h"
#include "hooks/python_allocators.h"

static lt_python_allocator wrapped[LT_PYTHON_DOMAINS];

/* Every call is muted, since what mimalloc maps is counted as the blocks that it hands out. lt_heap_made ends that. */
static inline int begin_call(size_t size) {
    int coarseness = lt_sample_due(size) ? lt_sample_begin(size) : LT_NOT_SAMPLED;
    lt_thread.muted++;
    return coarseness;
}

static inline bool forget(void *block, lt_block *was) {
    return LT_UNLIKELY(lt_maybe_live(block)) && lt_block_remove((uintptr_t)block, LT_HEAP_ACCOUNT, LT_MATCH_EXACT, was);
}

static void *wrapped_malloc(void *context, size_t size) {
    const lt_python_allocator *real = context;
    int coarseness = begin_call(size);
    return lt_heap_made("malloc", real->malloc(real->context, size), size, coarseness);
}

static void *wrapped_calloc(void *context, size_t count, size_t each) {
    const lt_python_allocator *real = context;
    size_t size = count * each; /* Python has checked this for overflow */
    int coarseness = begin_call(size);
    return lt_heap_made("calloc", real->calloc(real->context, count, each), size, coarseness);
}

static void *wrapped_realloc(void *context, void *block, size_t size) {
    const lt_python_allocator *real = context;
    lt_block old;
    bool known = forget(block, &old);
    int coarseness = begin_call(size);
    void *moved = real->realloc(real->context, block, size);
    if (!moved && known)
        lt_block_restore((uintptr_t)block, &old);
    return lt_heap_made("realloc", moved, size, coarseness);
}

static void wrapped_free(void *context, void *block) {
    const lt_python_allocator *real = context;
    forget(block, NULL);
    real->free(real->context, block);
}

void lt_free_threaded_init(void) {
    for (int domain = 0; domain < LT_PYTHON_DOMAINS; domain++) {
        PyMem_GetAllocator(domain, &wrapped[domain]);
        lt_python_allocator wrapper = {&wrapped[domain], wrapped_malloc, wrapped_calloc, wrapped_realloc, wrapped_free};
        PyMem_SetAllocator(domain, &wrapper);
    }
}
