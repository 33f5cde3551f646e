/* Reads a thread-local variable of another library without the loader.
 *
 * That library's own code would call __tls_get_addr, which allocates, and cannot be entered again from a hook. */
#ifndef LT_THREAD_LOCAL_H
#define LT_THREAD_LOCAL_H

#include "core/shim.h"

/* The place of the variable that `getter` does nothing but return. 0 if there is none, or if its library came by
 * dlopen: only those that the program started with have the same place in every thread. Takes the loader's lock. */
ptrdiff_t lt_thread_local_behind(void *(*getter)(void));

/* The calling thread's value. */
static inline void *lt_thread_local_at(ptrdiff_t place) {
    return *(void **)((uintptr_t)&lt_thread + (uintptr_t)place);
}

#endif
