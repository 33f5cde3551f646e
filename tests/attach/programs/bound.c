/* A library with one block, which tells what its calls of calloc go to. Debian's Python has a stub for malloc. */
#include <stdlib.h>

static void *volatile block;

#ifndef LAZY
void *bound_calloc(void) {
    return (void *)calloc;
}
#endif

void make(void) {
    block = malloc(100);
}

void drop(void) {
    free(block);
}
