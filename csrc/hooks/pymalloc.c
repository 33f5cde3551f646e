/* Python's small objects, which never reach malloc.
 *
 * An object that is due for sampling is asked for under a size just too large for Python's pools, so Python takes
 * it from malloc and will give it back to free. Python's own free, half of all its calls, therefore needs no
 * wrapper. Larger objects are left to the malloc hook. */
#include "hooks/pymalloc.h"

#include <errno.h>
#include <string.h>

#include "hooks/heap.h"
#include "hooks/hooks.h"
#include "hooks/python_allocators.h"
#include "hooks/with_stack.h"
#include "stacks/layout.h"

#define SMALLEST_ARENA (256 << 10) /* smaller requests are for frame stacks */

static lt_python_allocator objects;
static lt_arena_allocator arenas;
static ptrdiff_t arena_bytes; /* below 0 if more was freed than was seen allocated */
static bool is_wrapped, has_left;

static inline bool is_small(size_t size) {
    return LT_LIKELY(size < LT_BEYOND_SMALL_OBJECTS);
}

LT_SLOW static void *through_malloc(void *context, size_t size, bool zeroed) {
    lt_thread.small_object = (uint16_t)(size + 1);
    lt_thread.countdown = 0;
    void *object =
        zeroed ? objects.calloc(context, 1, LT_BEYOND_SMALL_OBJECTS) : objects.malloc(context, LT_BEYOND_SMALL_OBJECTS);
    if (lt_thread.small_object) {
        /* Python's raw allocator is not the hooked malloc, so stop diverting objects to it. */
        lt_thread.small_object = 0;
        lt_thread.countdown = SIZE_MAX / 2;
    }
    return object;
}

static void *object_malloc(void *context, size_t size) {
    if (is_small(size) && lt_sample_due(size))
        return through_malloc(context, size, false);
    return objects.malloc(context, size);
}

static void *object_calloc(void *context, size_t count, size_t each) {
    size_t size = count * each; /* Python has checked this for overflow */
    if (is_small(size) && lt_sample_due(size))
        return through_malloc(context, size, true);
    return objects.calloc(context, count, each);
}

__attribute__((noinline)) static void *shrink_or_grow(void *context, void *object, size_t size) {
    /* An object that is already malloc's stays so, and the realloc hook samples it. */
    uint32_t reallocs = lt_thread.reallocs;
    void *resized = objects.realloc(context, object, size);
    if (!resized || lt_thread.reallocs != reallocs || !lt_sample_due(size))
        return resized;
    void *sampled = through_malloc(context, size, false);
    if (!sampled)
        return resized;
    memcpy(sampled, resized, size);
    objects.free(context, resized);
    return sampled;
}

static void *object_realloc(void *context, void *object, size_t size) {
    if (!object)
        return object_malloc(context, size);
    return is_small(size) ? shrink_or_grow(context, object, size) : objects.realloc(context, object, size);
}

static void wrap_objects(void) {
    lt_python_allocator memory;
    PyMem_GetAllocator(LT_MEM_DOMAIN, &memory);
    PyMem_GetAllocator(LT_OBJECT_DOMAIN, &objects);
    is_wrapped = true;
    for (int domain = memory.malloc == objects.malloc ? LT_MEM_DOMAIN : LT_OBJECT_DOMAIN; domain <= LT_OBJECT_DOMAIN;
         domain++) {
        void *context = domain == LT_MEM_DOMAIN ? memory.context : objects.context;
        PyMem_SetAllocator(domain,
                           &(lt_python_allocator){context, object_malloc, object_calloc, object_realloc, objects.free});
    }
}

/* The first arena shows that Python has chosen its allocators, and that it uses its own. A free-threaded Python
 * has no arenas, but a vast frame looks like one. */
static void *arena_allocate(void *context, size_t size) {
    if (size >= SMALLEST_ARENA && !is_wrapped && !has_left && !lt_python.is_free_threaded)
        wrap_objects();
    lt_thread.muted++;
    void *arena = arenas.allocate(context, size);
    lt_thread.muted--;
    if (arena)
        __atomic_fetch_add(&arena_bytes, size, __ATOMIC_RELAXED);
    else
        lt_failure("malloc", "heap", ENOMEM, size);
    return arena;
}

static void arena_free(void *context, void *arena, size_t size) {
    __atomic_fetch_sub(&arena_bytes, size, __ATOMIC_RELAXED);
    arenas.free(context, arena, size);
}

size_t lt_arena_bytes(void) {
    ptrdiff_t bytes = __atomic_load_n(&arena_bytes, __ATOMIC_RELAXED);
    return bytes > 0 ? (size_t)bytes : 0;
}

void lt_pymalloc_init(void) {
    if (!PyObject_GetArenaAllocator || !PyObject_SetArenaAllocator || !PyMem_GetAllocator || !PyMem_SetAllocator)
        return;
    if (lt_python.is_free_threaded && lt_python.layout.version)
        lt_free_threaded_init();
    PyObject_GetArenaAllocator(&arenas);
    if (arenas.allocate)
        PyObject_SetArenaAllocator(&(lt_arena_allocator){arenas.context, arena_allocate, arena_free});
}

/* Not so with PYTHONMALLOC=malloc, where the malloc hook lowers the countdown. */
static bool has_own_pools(void) {
    lt_python_allocator present;
    PyMem_GetAllocator(LT_OBJECT_DOMAIN, &present);
    size_t countdown = lt_thread.countdown;
    lt_thread.countdown = SIZE_MAX;
    present.free(present.context, present.malloc(present.context, 1));
    bool untouched = lt_thread.countdown == SIZE_MAX;
    lt_thread.countdown = countdown;
    return untouched;
}

void lt_pymalloc_enter(void) {
    has_left = false;
    if (arenas.allocate && !is_wrapped && has_own_pools())
        wrap_objects();
}

/* If tracemalloc has since wrapped the wrapper, that stays, and passes every call on. */
void lt_pymalloc_leave(void) {
    lt_python_allocator present[LT_PYTHON_DOMAINS];
    has_left = true;
    if (!is_wrapped)
        return;
    for (int domain = LT_MEM_DOMAIN; domain <= LT_OBJECT_DOMAIN; domain++)
        PyMem_GetAllocator(domain, &present[domain]);
    if (present[LT_OBJECT_DOMAIN].malloc != object_malloc)
        return;
    for (int domain = present[LT_MEM_DOMAIN].malloc == object_malloc ? LT_MEM_DOMAIN : LT_OBJECT_DOMAIN;
         domain <= LT_OBJECT_DOMAIN; domain++) {
        lt_python_allocator own = objects;
        own.context = present[domain].context;
        PyMem_SetAllocator(domain, &own);
    }
    is_wrapped = false;
}
