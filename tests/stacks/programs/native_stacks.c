/* Marks native stacks of many shapes. Its arguments are two builds of plugin.c. */
#include <alloca.h>
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "probe.h"

#define FRAME __attribute__((noipa)) static
#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), exit(1)))

FRAME void use(void *memory) {
    (void)memory;
}

FRAME void leaf(const char *label) {
    errno = EDOM;
    probe_mark(label);
    CHECK(errno == EDOM);
}

FRAME void with_alloca(const char *label) {
    use(alloca(strlen(label) * 100));
    leaf(label);
}

FRAME void realigned(const char *label) {
    __attribute__((aligned(256))) char aligned[256];
    char variable[strlen(label)];
    use(aligned), use(variable);
    with_alloca(label);
}

FRAME void large_frame(const char *label) {
    char large[300000];
    use(large);
    realigned(label);
}

FRAME void recursive(int depth) {
    depth ? recursive(depth - 1) : leaf("deep");
}

FRAME int compare(const void *left, const void *right) {
    leaf("through libc");
    return left != right;
}

static int *guarded;
static const char *signal_label;

FRAME void handler(int number) {
    leaf(signal_label);
    mprotect(guarded, (size_t)number, PROT_WRITE);
}

/* Its first instruction faults, before any register is saved. */
FRAME int faulting(int *place) {
    return *place;
}

FRAME void fault(const char *label, int flags) {
    static char other_stack[65536];
    signal_label = label;
    guarded = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = handler, .sa_flags = flags | SA_RESETHAND}, NULL);
    faulting(guarded);
}

FRAME void coroutine(void) {
    leaf("coroutine");
}

/* The smallest stack that a thread can have on x86_64, less what glibc keeps in it, is larger than this. */
FRAME void switch_stacks(void) {
    static ucontext_t here, there;
    size_t page = (size_t)getpagesize();
    char *memory = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(memory, page, PROT_NONE);
    getcontext(&there);
    there.uc_stack = (stack_t){.ss_sp = memory + page, .ss_size = 2048};
    there.uc_link = &here;
    makecontext(&there, coroutine, 0);
    swapcontext(&here, &there);
}

FRAME void reload(const char *path, const char *label) {
    void *plugin = dlopen(path, RTLD_NOW);
    CHECK(plugin);
    void (*call)(void (*)(const char *), const char *) = dlsym(plugin, "plugin_call");
    printf("%p\n", (void *)call);
    call(leaf, label);
    CHECK(dlclose(plugin) == 0);
}

static pthread_barrier_t barrier;

static int hold_loader_lock(struct dl_phdr_info *module, size_t size, void *unused) {
    (void)module, (void)size, (void)unused;
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    return 1;
}

FRAME void *in_thread(void *origin) {
    probe_set_origin((uintptr_t)origin);
    leaf("thread");
    dl_iterate_phdr(hold_loader_lock, NULL);
    return NULL;
}

FRAME void fork_under_loader_lock(void) {
    pthread_t thread;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&thread, NULL, in_thread, (void *)probe_mark("origin"));
    pthread_barrier_wait(&barrier);
    if (fork() == 0) {
        leaf("forked");
        _exit(0);
    }
    wait(NULL);
    pthread_barrier_wait(&barrier);
    pthread_join(thread, NULL);
}

int main(int count, char **arguments) {
    CHECK(count == 3 && !dlerror());
    for (volatile int round = 0; round < 2; round++) {
        probe_drop(round ? 0 : 1000);
        large_frame("shapes");
    }
    recursive(5000);
    qsort((int[]){1, 2}, 2, sizeof(int), compare);
    fault("signal", 0);
    fault("signal on its own stack", SA_ONSTACK);
    switch_stacks();
    reload(arguments[1], "first plugin");
    reload(arguments[2], "second plugin");
    fork_under_loader_lock();
    for (int link = 0; link < 100; link++)
        probe_set_origin(probe_mark("chain"));
    return 0;
}
