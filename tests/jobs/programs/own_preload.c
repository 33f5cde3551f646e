/* A user's own preloaded library, which stands in for a function that the shim hooks too. */
#include <stddef.h>

int own_malloc_calls;

void *malloc(size_t size) {
    extern void *__libc_malloc(size_t);
    own_malloc_calls++;
    return __libc_malloc(size);
}
