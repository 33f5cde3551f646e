/* The allocator behind the shim, and the fast path of a free. */
#ifndef LT_HEAP_H
#define LT_HEAP_H

#include "core/filter.h"
#include "core/sampler.h"

typedef struct {
    void *(*malloc)(size_t);
    void (*free)(void *);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    int (*posix_memalign)(void **, size_t, size_t);
} lt_allocator;

extern LT_HIDDEN lt_allocator lt_heap;

/* The size that makes Python's allocator pass a request on to malloc. */
#define LT_BEYOND_SMALL_OBJECTS 513

/* Ends a slow path that began with lt_sample_begin and `muted` raised: records the block, or the failure. */
void *lt_heap_made(const char *call, void *block, size_t size, int coarseness);

void lt_heap_forget_and_free(void *block);

static inline void lt_heap_free(void *block) {
    if (LT_UNLIKELY(lt_maybe_live(block)))
        lt_heap_forget_and_free(block);
    else
        lt_heap.free(block);
}

/* The body of a slow path: `call` runs muted, so that an allocator built on another counts once. */
#define LT_SAMPLED(name, size, call)                                                                                   \
    __extension__({                                                                                                    \
        int coarseness_ = lt_sample_begin(size);                                                                       \
        lt_thread.muted++;                                                                                             \
        lt_heap_made(name, call, size, coarseness_);                                                                   \
    })

#endif
