/* Forks while other threads allocate, unwind, hold the loader's lock and load libraries. */
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>

#include "common.h"

static volatile int finished;

static int visit(struct dl_phdr_info *module, size_t size, void *unused) {
    (void)module, (void)size, (void)unused;
    use_heap();
    return 0;
}

static void *allocate(void *unused) {
    while (!finished)
        use_heap(), use_kernel();
    return unused;
}

static void *unwind(void *unused) {
    void *frames[16];
    while (!finished)
        backtrace(frames, 16), dl_iterate_phdr(visit, NULL);
    return unused;
}

static void *load(void *path) {
    while (!finished)
        CHECK(dlclose(dlopen(path, RTLD_NOW)) == 0);
    return NULL;
}

int main(void) {
    pthread_t threads[] = {start(allocate, NULL), start(unwind, NULL), start(load, getenv("FIRST_PLUGIN"))};
    int succeeded = 0;
    for (int round = 0; round < 60; round++) {
        pid_t child = fork();
        if (child == 0)
            use_heap(), use_kernel(), _exit(7);
        succeeded += status_of(child) == 7 << 8;
    }
    finished = 1;
    for (int index = 0; index < 3; index++)
        join(threads[index]);
    CHECK(succeeded == 60);
    puts("done");
}
