#include "hooks/with_stack.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/agent.h"
#include "core/blocks.h"
#include "core/lifetimes.h"
#include "core/notes.h"
#include "core/ring.h"
#include "core/sampler.h"
#include "stacks/stacks.h"

#define FAILURE_PAUSE_NS 100000000

void lt_sample_record(void *address, size_t size, int coarseness) {
    if (!address || coarseness == LT_NOT_SAMPLED)
        return;
    LT_ASSERT(coarseness == LT_EXACT || (coarseness >= 0 && coarseness <= LT_MOST_COARSENESS));
    lt_thread.muted++;
    uint16_t place = lt_may_be_spared(size) ? lt_place_of(lt_stack_instruction(), size) : LT_NO_PLACE;
    if (place != LT_NO_PLACE)
        coarseness = lt_sample_again(size, coarseness, lt_doublings_at(place));
    if (coarseness != LT_NOT_SAMPLED)
        lt_block_add_sample((uintptr_t)address, size, (uint8_t)coarseness, place, lt_stack_capture());
    lt_agent_poke();
    LT_ASSERT(lt_thread.muted > 0);
    lt_thread.muted--;
}

void lt_sample(void *address, size_t size) {
    lt_sample_record(address, size, lt_sample_begin(size));
}

/* The pages that count against RLIMIT_AS and RLIMIT_DATA are these fields of /proc/self/statm, from 0. */
enum { NOT_IN_STATM = -1, STATM_SIZE = 0, STATM_DATA = 5 };

/* 0 if it cannot be read. It calls nothing that allocates or that is hooked. */
static uint64_t mapped_bytes(int field) {
    char text[160] = {0};
    long file = syscall(SYS_openat, AT_FDCWD, "/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    syscall(SYS_read, file, text, sizeof text - 1);
    syscall(SYS_close, file);
    uint64_t pages = 0;
    for (const char *next = text; *next; next++)
        if (*next == ' ')
            field--;
        else if (field == 0)
            pages = 10 * pages + (uint64_t)(*next - '0');
    return pages * (uint64_t)getpagesize();
}

static void note_limit(const char *name, int resource, int field) {
    struct rlimit limit;
    if (getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
        lt_notef(0, 0, "{\"kind\":\"limit\",\"limit\":\"%s\",\"value\":%llu,\"used\":%llu}", name,
                 (unsigned long long)limit.rlim_cur, (unsigned long long)(field < 0 ? 0 : mapped_bytes(field)));
}

/* The job may have lowered a limit since the collector last looked, and be dead before it looks again. */
static void note_limits(int error) {
    if (error == EMFILE)
        note_limit("fd", RLIMIT_NOFILE, NOT_IN_STATM);
    if (error == EAGAIN && getuid() != 0) /* the kernel does not hold root to it */
        note_limit("nproc", RLIMIT_NPROC, NOT_IN_STATM);
    if (error == ENOMEM || error == EAGAIN) { /* pthread_create says EAGAIN when it cannot map a stack */
        note_limit("address-space", RLIMIT_AS, STATM_SIZE);
        note_limit("data", RLIMIT_DATA, STATM_DATA);
    }
}

void lt_failure(const char *call, const char *resource, int error, uint64_t requested) {
    static uint64_t last;
    uint64_t now = lt_now();
    if (!lt_active() || now - __atomic_load_n(&last, __ATOMIC_RELAXED) < FAILURE_PAUSE_NS)
        return;
    __atomic_store_n(&last, now, __ATOMIC_RELAXED);
    int before = errno;
    note_limits(error);
    errno = before;
    lt_notef(LT_NOTE_URGENT, lt_stack_capture(),
             "{\"kind\":\"failure\",\"call\":\"%s\",\"resource\":\"%s\",\"errno\":%d,\"requested\":%llu}", call,
             resource, error, (unsigned long long)requested);
}
