/* Tells what this library's calls of malloc go to. */
#include <stdlib.h>

void *bound_malloc(void) {
    return (void *)malloc;
}
