/* 100 GiB of address space, of which malloc touches a page in every 512 KiB. */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

static void *volatile sink;

__attribute__((noinline)) int hoard(void) {
    for (int i = 0; i < 204800; i++)
        if (!(sink = malloc(512 << 10)))
            return 0;
    return 1;
}

int main(void) {
    mallopt(M_MMAP_MAX, 0);
    puts(hoard() ? "true" : "false");
    return 0;
}
