#include <stdlib.h>

static void *volatile blocks[64];

__attribute__((noinline)) void spike(void) {
    for (int i = 0; i < 64; i++)
        blocks[i] = malloc(1 << 20);
    for (int i = 0; i < 64; i++)
        free(blocks[i]);
}

int main(void) {
    spike();
    return 0;
}
