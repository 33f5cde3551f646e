/* Children end, in each of four ways, while their threads allocate. */
#include <sys/syscall.h>

#include "common.h"

static void *allocate(void *unused) {
    for (;;)
        use_heap(), use_kernel();
    return unused;
}

static void *end_later(void *unused) {
    usleep(2000);
    exit(4);
    return unused;
}

static void live_and_end(int way) {
    atexit(use_heap);
    for (int index = 0; index < 3; index++)
        start(allocate, NULL);
    usleep(2000);
    if (way == 0)
        exit(1);
    if (way == 1)
        _exit(2);
    if (way == 2)
        quick_exit(3);
    start(end_later, NULL);
    syscall(SYS_exit, 0);
}

int main(void) {
    setbuf(stdout, NULL);
    for (int round = 0; round < 20; round++) {
        pid_t child = fork();
        if (child == 0)
            live_and_end(round % 4);
        CHECK(status_of(child) == (round % 4 + 1) << 8);
    }
    puts("done");
}
