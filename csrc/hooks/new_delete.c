/* C++ new and delete. The standard library's operators are malloc and free, and so are those of jemalloc and
 * tcmalloc, which bypass the malloc hook: for these the shim goes straight to the allocator, which also saves the
 * job a call. Any other replacement keeps its calls, and is seen when it uses malloc or mmap. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "core/checkers.h"
#include "hooks/heap.h"
#include "hooks/hooks.h"
#include "linking/lookup.h"

static enum { UNDECIDED, DIRECT, REPLACED } route;

static void *library_of(void *function, const char **path) {
    Dl_info library;
    if (!function || !dladdr(function, &library))
        return NULL;
    *path = library.dli_fname;
    return library.dli_fbase;
}

/* A program may replace only some operators. The standard library's others then call those, and so must the shim's. */
static bool replaced_in_front(void) {
    static const char *const basic[] = {
        "_Znwm", "_Znam", "_ZdlPv", "_ZdaPv", "_ZnwmSt11align_val_t", "_ZdlPvSt11align_val_t"};
    for (size_t i = 0; i < LT_COUNT(basic); i++) {
        if (!lt_in_shim(lt_real_dlsym()(RTLD_DEFAULT, basic[i])))
            return true;
    }
    return false;
}

static bool are_the_allocators(void *operators) {
    const char *unused;
    return operators == library_of(lt_next("malloc"), &unused);
}

static bool operators_are_malloc(void) {
    /* A checker reports a block that is made by one family of calls and freed by another. */
    if (lt_beside_checker() || replaced_in_front() || !lt_heap_is_hooked())
        return false;
    const char *path = "";
    void *operators = library_of(lt_next("_Znwm"), &path);
    return !operators || strstr(path, "libstdc++") || strstr(path, "libc++") || are_the_allocators(operators);
}

bool lt_operators_need_binding(void) {
    const char *unused;
    bool bypass_malloc = are_the_allocators(library_of(lt_next("_Znwm"), &unused));
    route = bypass_malloc ? DIRECT : REPLACED;
    return bypass_malloc;
}

__attribute__((constructor, noinline)) static void decide(void) {
    if (route == UNDECIDED)
        route = operators_are_malloc() ? DIRECT : REPLACED;
}

/* The operator that the shim hides. Python loads extensions, and their C++ library, outside the global scope. */
LT_SLOW static void *hidden_operator(void **cache, const char *name, void *caller) {
    void *found = __atomic_load_n(cache, __ATOMIC_RELAXED);
    if (found)
        return found;
    found = lt_next(name);
    const char *libraries[] = {"libstdc++.so.6", "libc++.so.1", ""};
    library_of(caller, &libraries[2]);
    for (size_t i = 0; !found && i < LT_COUNT(libraries) && *libraries[i]; i++) {
        /* Never closed, since the answer is kept. */
        void *library = dlopen(libraries[i], RTLD_LAZY | RTLD_NOLOAD);
        found = library ? lt_real_dlsym()(library, name) : NULL;
    }
    if (!found)
        abort();
    __atomic_store_n(cache, found, __ATOMIC_RELAXED);
    return found;
}

#define HIDDEN(name, caller)                                                                                           \
    __extension__({                                                                                                    \
        static void *cache_;                                                                                           \
        (__typeof__(&name))hidden_operator(&cache_, #name, caller);                                                    \
    })

LT_SLOW static void *sampled_new(size_t size) {
    return LT_SAMPLED("new", size, lt_heap.malloc(size));
}

static inline void *plain(size_t size) {
    return lt_sample_due(size) ? sampled_new(size) : lt_heap.malloc(size);
}

static inline void *aligned(size_t size, size_t alignment) {
    void *block;
    return posix_memalign(&block, alignment < sizeof block ? sizeof block : alignment, size) == 0 ? block : NULL;
}

/* On failure the hidden operator tries again, calls the new-handler and throws. */
#define NEW(name, parameters, allocate, ...)                                                                           \
    LT_EXPORT void *name parameters {                                                                                  \
        if (LT_UNLIKELY(route == UNDECIDED))                                                                           \
            decide();                                                                                                  \
        void *block = LT_LIKELY(route == DIRECT) ? allocate : NULL;                                                    \
        return LT_LIKELY(block) ? block : HIDDEN(name, __builtin_return_address(0))(__VA_ARGS__);                      \
    }

/* A function apart for the other route, so that the direct one needs no frame. */
#define WITH_CALLER(...) (void *caller, __VA_ARGS__)
#define DELETE(name, parameters, ...)                                                                                  \
    LT_EXPORT void name parameters;                                                                                    \
    LT_SLOW static void replaced##name WITH_CALLER parameters {                                                        \
        decide();                                                                                                      \
        LT_ASSERT(route != UNDECIDED);                                                                                 \
        if (route == DIRECT)                                                                                           \
            lt_heap_free(block);                                                                                       \
        else                                                                                                           \
            HIDDEN(name, caller)(__VA_ARGS__);                                                                         \
    }                                                                                                                  \
    LT_EXPORT void name parameters {                                                                                   \
        if (LT_LIKELY(route == DIRECT))                                                                                \
            lt_heap_free(block);                                                                                       \
        else                                                                                                           \
            replaced##name(__builtin_return_address(0), __VA_ARGS__);                                                  \
    }

/* `n` and `d` begin the mangled names of new and delete, or of new[] and delete[]. */
#define OPERATORS(n, d)                                                                                                \
    NEW(n##m, (size_t size), plain(size), size)                                                                        \
    NEW(n##mRKSt9nothrow_t, (size_t size, void *tag), plain(size), size, tag)                                          \
    NEW(n##mSt11align_val_t, (size_t size, size_t to), aligned(size, to), size, to)                                    \
    NEW(n##mSt11align_val_tRKSt9nothrow_t, (size_t size, size_t to, void *tag), aligned(size, to), size, to, tag)      \
    DELETE(d##Pv, (void *block), block)                                                                                \
    DELETE(d##Pvm, (void *block, size_t size), block, size)                                                            \
    DELETE(d##PvRKSt9nothrow_t, (void *block, void *tag), block, tag)                                                  \
    DELETE(d##PvSt11align_val_t, (void *block, size_t to), block, to)                                                  \
    DELETE(d##PvmSt11align_val_t, (void *block, size_t size, size_t to), block, size, to)                              \
    DELETE(d##PvSt11align_val_tRKSt9nothrow_t, (void *block, size_t to, void *tag), block, to, tag)

OPERATORS(_Znw, _Zdl)
OPERATORS(_Zna, _Zda)
