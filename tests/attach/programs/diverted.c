/* Sends a computation through the detour at thousands of arbitrary instructions, and checks that it never notices. A
 * timer's signal stands in for ptrace, which qemu lacks: its handler is given the registers, and may change them. */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#include "attach/detour.h"

static char *detour;
static volatile int queued, is_computing, is_diverted;
static int (*pending)(void *);

static int is_initialized(void) {
    return 1;
}

/* snprintf and strtod leave few registers as they were. */
static int add_pending_call(int (*call)(void *), void *argument) {
    char text[100];
    snprintf(text, sizeof text, "%g %p", queued * 1.5, argument);
    queued += strtod(text, NULL) >= 0;
    pending = call;
    is_diverted = 0;
    return 0;
}

static void on_timer(int number, siginfo_t *info, void *context) {
    (void)number, (void)info;
    static lt_stopped_thread thread;
    mcontext_t *now = &((ucontext_t *)context)->uc_mcontext;
    if (!is_computing || is_diverted)
        return;
    is_diverted = 1;
#if defined(__x86_64__)
    thread.general = (struct user_regs_struct){.rip = now->gregs[REG_RIP], .rsp = now->gregs[REG_RSP], .orig_rax = -1};
    size_t size = lt_divert(&thread, (uintptr_t)detour);
    now->gregs[REG_RIP] = thread.general.rip, now->gregs[REG_RSP] = thread.general.rsp;
#else
    memcpy(thread.general.regs, now->regs, sizeof now->regs);
    thread.general.sp = now->sp, thread.general.pc = now->pc, thread.general.pstate = now->pstate;
    memcpy(&thread.vectors.fpsr, now->__reserved + 8, 8);
    memcpy(thread.vectors.vregs, now->__reserved + 16, sizeof thread.vectors.vregs);
    size_t size = lt_divert(&thread, (uintptr_t)detour);
    now->sp = thread.general.sp, now->pc = thread.general.pc;
#endif
    memcpy((void *)lt_stack_pointer(&thread), thread.pushed, size);
}

__attribute__((noinline)) static double compute(void) {
    double a = 1, b = 2, c = 3, d = 4, e = 5, f = 6;
    uint64_t i = 1, j = 2, k = 3, l = 4, m = 5, n = 6, o = 7, p = 8;
    for (int step = 0; step < 100000; step++) {
        a = a * 0.5 + f, b = b * 0.25 + a, c = c * 0.125 - b, d = d * 0.5 + c, e = e * 0.25 - d, f = (double)(i & 255);
        i = i * 3 + p, j ^= i >> 3, k += j < l ? j : i, l = l * 5 + k, m ^= l << 1, n += m, o = o * 7 + n, p ^= o >> 5;
    }
    return a + b + c + d + e + (double)(p >> 12);
}

int main(int count, char **words) {
    size_t size = (size_t)(lt_detour_end - lt_detour_code);
    detour = mmap(NULL, 65536, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    lt_detour_table *table = (void *)((char *)memcpy(detour, lt_detour_code, size) + size);
    *table = (lt_detour_table){(uintptr_t)is_initialized, (uintptr_t)add_pending_call, (uintptr_t)dlopen,
                               (uintptr_t)dlsym, "getpid"};
    __builtin___clear_cache(detour, detour + size);

    static char stack[1 << 18];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = on_timer, .sa_flags = SA_SIGINFO | SA_ONSTACK}, NULL);
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    sigprocmask(SIG_BLOCK, &blocked, NULL);

    double (*volatile computation)(void) = compute, expected = computation();
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    int wrong = 0;
    for (is_computing = 1; queued < 2000;)
        wrong += computation() != expected;
    is_computing = 0;

    stack_t kept;
    sigaltstack(NULL, &kept);
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    printf("wrong %d, signals kept %d\n", wrong, kept.ss_sp == stack && sigismember(&blocked, SIGUSR1));
    for (int word = 1; word < count; word++) {
        strcpy(table->path, words[word]);
        int result = pending(NULL);
        printf("%s: %s\n", words[word], result == 0 ? "nothing" : result == getpid() ? "called" : "?");
    }
}
