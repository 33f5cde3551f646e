/* Makes hooks run in a signal handler, between any two instructions of the interpreter. */
#include <errno.h>
#include <signal.h>
#include <sys/time.h>

#include "common.h"

volatile int ticks;

static void tick(int number) {
    int saved = errno;
    use_kernel();
    ticks += number == SIGALRM;
    errno = saved;
}

void set_ticker(long microseconds) {
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = tick, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL);
}

void allocate_for_ever(void) {
    for (;;)
        use_heap();
}
