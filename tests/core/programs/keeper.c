/* A library that allocates in a thread of its own. */
#include <pthread.h>
#include <stdlib.h>

#define BLOCK 4000

static int total, release;

static void *keep_blocks(void *unused) {
    void **last = NULL;
    for (int size = 0; size < total; size += BLOCK) {
        void **block = malloc(BLOCK);
        *block = last;
        last = block;
    }
    while (release && last) {
        void **earlier = *last;
        free(last);
        last = earlier;
    }
    return last ? last : unused;
}

void keep_in_thread(int size, int then_free) {
    pthread_t thread;
    total = size;
    release = then_free;
    pthread_create(&thread, NULL, keep_blocks, NULL);
    pthread_join(thread, NULL);
}
