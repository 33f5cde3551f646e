/* Threads, each with the stack that started it. */
#include <errno.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/ring.h"
#include "hooks/hooks.h"
#include "hooks/with_stack.h"
#include "stacks/definitions.h"
#include "stacks/frequent.h"

/* Not from malloc: freeing one would give an arena to a thread that never allocates. */
typedef struct {
    bool taken;
    uint32_t label;
    uint64_t origin;
    void *(*routine)(void *);
    void *argument;
} launch;

static launch launches[1024];
static pthread_key_t ending;
static bool can_see_ends;

static void record_end(void *id) {
    lt_task task = {.id = (int32_t)(intptr_t)id};
    LT_WRITE(LT_THREAD_END, task);
}

void lt_threads_init(void) {
    can_see_ends = pthread_key_create(&ending, record_end) == 0;
}

/* The kernel names a thread's clock after its id, which saves a system call: Paddle starts a thread for each copy. */
static int32_t own_id(void) {
    clockid_t clock;
    return pthread_getcpuclockid(pthread_self(), &clock) == 0 ? ~(clock >> 3) : (int32_t)syscall(SYS_gettid);
}

/* Not inlined, so that `begin` ends in a jump and leaves no frame. */
__attribute__((noinline)) static void record_start(uint32_t label) {
    lt_task task = {.stack = lt_thread.origin, .id = own_id(), .label = label};
    LT_ASSERT(task.id > 0);
    if (can_see_ends && pthread_setspecific(ending, (void *)(intptr_t)task.id) == 0)
        LT_WRITE(LT_THREAD, task);
}

static void *begin(void *data) {
    launch *given = data;
    LT_ASSERT(given >= launches && given < launches + LT_COUNT(launches));
    LT_ASSERT(__atomic_load_n(&given->taken, __ATOMIC_RELAXED));
    void *(*routine)(void *) = given->routine;
    void *argument = given->argument;
    uint32_t label = given->label;
    lt_thread.origin = given->origin;
    lt_thread.origin_edition = lt_first_edition;
    __atomic_clear(&given->taken, __ATOMIC_RELEASE);
    record_start(label);
    return routine(argument);
}

static launch *take_launch(void) {
    for (size_t i = 0; i < LT_COUNT(launches); i++)
        if (!__atomic_test_and_set(&launches[i].taken, __ATOMIC_ACQUIRE))
            return &launches[i];
    return NULL;
}

LT_EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*routine)(void *),
                             void *argument) {
    __typeof__(&pthread_create) create = LT_REAL(pthread_create);
    launch *given = lt_active() ? take_launch() : NULL;
    if (!given)
        return create(thread, attributes, routine, argument);
    given->label = lt_label();
    given->origin = lt_stack_capture_frequent();
    given->routine = routine;
    given->argument = argument;
    int error = create(thread, attributes, begin, given);
    if (error)
        __atomic_clear(&given->taken, __ATOMIC_RELEASE);
    if (error == EAGAIN)
        lt_failure("pthread_create", "thread", error, 1);
    return error;
}
