#include "stacks/workspace.h"

#include <errno.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define WORKSPACES 256
#define MOST_PAUSES 2000 /* of half a millisecond */

enum { FREE, READING_PYTHON, BUSY };

static lt_workspace workspaces[WORKSPACES];
static uint32_t ever_used;
static int32_t pauses_left = MOST_PAUSES;

/* A thread stays with the one it last got. Threads that collide thus spread out, and the rest stays untouched. */
static LT_THREAD_LOCAL uint32_t favourite;

static void note_use(uint32_t index) {
    uint32_t known = __atomic_load_n(&ever_used, __ATOMIC_ACQUIRE);
    while (known <= index &&
           !__atomic_compare_exchange_n(&ever_used, &known, index + 1, true, __ATOMIC_SEQ_CST, __ATOMIC_ACQUIRE))
        continue;
}

lt_workspace *lt_workspace_claim(void) {
    for (uint32_t step = 0; step < WORKSPACES; step++) {
        uint32_t index = (favourite + step) % WORKSPACES, state = FREE;
        note_use(index);
        if (__atomic_compare_exchange_n(&workspaces[index].state, &state, READING_PYTHON, false, __ATOMIC_SEQ_CST,
                                        __ATOMIC_RELAXED)) {
            favourite = index;
            return &workspaces[index];
        }
    }
    return NULL;
}

void lt_workspace_done_with_python(lt_workspace *workspace) {
    __atomic_store_n(&workspace->state, BUSY, __ATOMIC_RELEASE);
}

void lt_workspace_release(lt_workspace *workspace) {
    LT_ASSERT(workspace >= workspaces && workspace < workspaces + __atomic_load_n(&ever_used, __ATOMIC_RELAXED));
    __atomic_store_n(&workspace->state, FREE, __ATOMIC_RELEASE);
}

/* A bare system call, since nanosleep is a cancellation point. */
static void pause_briefly(void) {
    int saved = errno;
    syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 500000}, NULL);
    errno = saved;
}

/* The wait is bounded for the whole program: a signal handler may have jumped out of a capture for good. */
void lt_await_python_readers(void) {
    uint32_t used = __atomic_fetch_add(&ever_used, 0, __ATOMIC_SEQ_CST);
    for (uint32_t index = 0; index < used; index++)
        while (__atomic_load_n(&workspaces[index].state, __ATOMIC_SEQ_CST) == READING_PYTHON &&
               __atomic_sub_fetch(&pauses_left, 1, __ATOMIC_RELAXED) > 0)
            pause_briefly();
}

/* The threads that held them are gone. */
void lt_workspaces_after_fork(void) {
    for (uint32_t index = 0; index < ever_used; index++)
        if (workspaces[index].state != FREE)
            workspaces[index].state = FREE;
}
