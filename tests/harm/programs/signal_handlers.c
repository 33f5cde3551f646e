/* A fast timer interrupts hooks with other hooks, on a small stack of its own. The heap is used by the handler
 * or by the loop, never by both, which would be unsafe untraced too. At the end the handler jumps out. */
#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>

#include "common.h"

static volatile sig_atomic_t handled, heap_in_handler, jumping;
static sigjmp_buf landing;

static void handler(int number) {
    int saved = errno;
    handled += number == SIGALRM;
    if (jumping)
        siglongjmp(landing, 1);
    if (heap_in_handler)
        use_heap();
    use_kernel();
    errno = saved;
}

int main(void) {
    size_t page = (size_t)getpagesize(), size = MINSIGSTKSZ + 8192;
    char *stack = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(stack, page, PROT_NONE);
    CHECK(sigaltstack(&(stack_t){.ss_sp = stack + page, .ss_size = size}, NULL) == 0);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK | SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 300}, {0, 300}}, NULL);

    while (handled < 300)
        use_heap(), use_kernel();
    for (heap_in_handler = 1; handled < 600;)
        use_kernel();
    sigsetjmp(landing, 1);
    for (jumping = 1; handled < 700;)
        munmap(mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), page);
    signal(SIGALRM, SIG_IGN);
    use_heap(), use_kernel();
    puts("done");
}
