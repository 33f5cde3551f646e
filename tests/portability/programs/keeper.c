/* Keeps 3,000,000 bytes from a thread and 5,000,000 from main, and frees as much again. */
#include <pthread.h>
#include <stdlib.h>

static void *volatile kept;

__attribute__((noipa)) static void keep(size_t size) {
    for (int block = 0; block < 1000; block++) {
        free(kept = malloc(size));
        kept = calloc(1, size);
    }
}

static void *in_thread(void *unused) {
    keep(3000);
    return unused;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
    keep(5000);
    return 0;
}
