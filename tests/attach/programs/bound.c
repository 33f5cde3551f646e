/* A library with one block, which tells what its calls of malloc go to. */
#include <stdlib.h>

static void *volatile block;

#ifndef LAZY
void *bound_malloc(void) {
    return (void *)malloc;
}
#endif

void make(void) {
    block = malloc(100);
}

void drop(void) {
    free(block);
}
