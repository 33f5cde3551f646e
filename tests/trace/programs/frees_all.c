/* Keeps 8 MiB, and frees 64 MiB just before it returns. */
#include <stdlib.h>

void *volatile kept, *volatile freed;

int main(void) {
    kept = malloc(8 << 20);
    freed = malloc(64 << 20);
    free(freed);
    return 0;
}
