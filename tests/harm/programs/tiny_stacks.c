/* A thread with the smallest stack allowed, a quarter of it in use, makes every kind of call that has a hook. */
#include <limits.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "common.h"

static void *nothing(void *unused) {
    return unused;
}

static void run_out_of_descriptors(void) {
    struct rlimit before;
    getrlimit(RLIMIT_NOFILE, &before);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, before.rlim_max});
    CHECK(open("/dev/null", O_RDONLY) < 0);
    setrlimit(RLIMIT_NOFILE, &before);
}

static void *work(void *unused) {
    volatile char in_use[4096];
    in_use[0] = 0;
    use_heap(), use_kernel();
    void *volatile refused = malloc((size_t)1 << 60);
    CHECK(!refused);
    run_out_of_descriptors();

    int segment = (int)syscall(SYS_memfd_create, "segment", 0);
    CHECK(ftruncate(segment, 4096) == 0);
    CHECK(munmap(mmap(NULL, 4096, PROT_WRITE, MAP_SHARED, segment, 0), 4096) == 0 && close(segment) == 0);

    join(start(nothing, NULL));
    pid_t child = fork();
    if (child == 0)
        use_heap(), _exit(in_use[0]);
    CHECK(status_of(child) == 0);
    return unused;
}

int main(void) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    CHECK(pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN) == 0);
    CHECK(pthread_create(&thread, &attributes, work, NULL) == 0);
    join(thread);
    puts("done");
}
