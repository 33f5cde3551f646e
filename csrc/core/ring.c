#include "core/ring.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#ifndef MADV_WIPEONFORK
#define MADV_WIPEONFORK 18
#endif

#define LONGEST_WAIT_NS 1000000000
#define NAP_NS 200000
#define SLOT_WORDS (LT_SLOT_BYTES / 8)

/* The ring's size and place are kept outside it, where a stray write of the job's cannot redirect ours. */
static lt_ring_header *header;
static uint64_t *words;
static uint64_t capacity;
static pid_t owner;
static uint64_t gave_up_at; /* the reader's position, plus one, when a writer last tired of waiting */
static uint32_t own_label;
static bool is_in_use;

/* A page that the kernel zeroes in any forked child, so that one made by a bare clone or _Fork, which run no
 * handlers, does not write into its parent's ring. Before Linux 4.14 the process id is checked instead. */
static bool *unforked;

bool lt_active(void) {
    return __atomic_load_n(&is_in_use, __ATOMIC_ACQUIRE) && (unforked ? *unforked : getpid() == owner) &&
           !__atomic_load_n(&header->is_closed, __ATOMIC_RELAXED);
}

bool lt_active_here(void) {
    if (LT_UNLIKELY(lt_thread.may_be_vforked)) {
        if (getpid() != owner)
            return false;
        lt_thread.may_be_vforked = false;
    }
    return lt_active();
}

lt_ring_header *lt_ring(void) {
    return header;
}

uint32_t lt_label(void) {
    uint32_t label = __atomic_load_n(&own_label, __ATOMIC_RELAXED);
    return label || !header ? label : __atomic_load_n(&header->label, __ATOMIC_RELAXED);
}

void lt_set_label(uint32_t label) {
    __atomic_store_n(&own_label, label, __ATOMIC_RELAXED);
}

static bool *page_wiped_on_fork(void) {
    size_t size = (size_t)getpagesize();
    bool *page = lt_pages(size);
    if (page && madvise(page, size, MADV_WIPEONFORK) != 0) {
        lt_release_pages(page, size);
        return NULL;
    }
    return page;
}

void lt_ring_use(lt_ring_header *memory, size_t slots) {
    lt_ring_pause();
    header = memory;
    if (!memory)
        return;
    LT_ASSERT((uintptr_t)memory % LT_SLOT_BYTES == 0);
    LT_ASSERT(slots >= 2 * lt_record_slots(LT_MAX_PAYLOAD));
    words = (uint64_t *)((char *)memory + LT_HEADER_BYTES);
    capacity = slots;
    owner = getpid();
    gave_up_at = 0;
    if (!unforked)
        unforked = page_wiped_on_fork();
    if (unforked)
        *unforked = true;
    __atomic_store_n(&is_in_use, true, __ATOMIC_RELEASE);
}

void lt_ring_pause(void) {
    __atomic_store_n(&is_in_use, false, __ATOMIC_RELEASE);
}

static bool try_reserve(uint64_t slots, uint64_t room, uint64_t *position) {
    LT_ASSERT(slots > 0 && slots <= room);
    for (;;) {
        /* The tail first: it never passes a head that is read after it. */
        uint64_t tail = __atomic_load_n(&header->tail, __ATOMIC_ACQUIRE);
        uint64_t head = __atomic_load_n(&header->head, __ATOMIC_RELAXED);
        if (head - tail > room - slots) {
            if (tail == __atomic_load_n(&header->tail, __ATOMIC_ACQUIRE))
                return false;
        } else if (__atomic_compare_exchange_n(&header->head, &head, head + slots, true, __ATOMIC_RELAXED,
                                               __ATOMIC_RELAXED)) {
            *position = head;
            return true;
        }
    }
}

static bool reader_is_stuck(void) {
    return __atomic_load_n(&gave_up_at, __ATOMIC_RELAXED) == __atomic_load_n(&header->tail, __ATOMIC_RELAXED) + 1;
}

LT_SLOW static bool wait_and_reserve(uint64_t slots, uint64_t *position) {
    int saved = errno;
    bool reserved = false;
    uint64_t deadline = lt_now() + LONGEST_WAIT_NS;
    while (!reserved && !reader_is_stuck()) {
        if (lt_now() > deadline) {
            __atomic_store_n(&gave_up_at, __atomic_load_n(&header->tail, __ATOMIC_RELAXED) + 1, __ATOMIC_RELAXED);
            break;
        }
        /* The library's nanosleep is a cancellation point, which malloc must not be. */
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = NAP_NS}, NULL);
        reserved = try_reserve(slots, capacity, position);
    }
    errno = saved;
    return reserved;
}

typedef struct {
    uint64_t index, checksum;
} cursor;

static inline void put_word(cursor *at, uint64_t word) {
    __atomic_store_n(&words[at->index++ & (capacity * SLOT_WORDS - 1)], word, __ATOMIC_RELAXED);
    at->checksum = lt_mix(at->checksum, word);
}

static inline void put_bytes(cursor *at, const char *bytes, size_t size) {
    uint64_t word;
    for (; size >= 8; bytes += 8, size -= 8) {
        memcpy(&word, bytes, 8);
        put_word(at, word);
    }
    if (size) {
        for (word = 0; size--;)
            word = word << 8 | (unsigned char)bytes[size];
        put_word(at, word);
    }
}

static void fill(uint64_t position, enum lt_kind kind, const void *fixed, size_t fixed_size, const void *rest,
                 size_t rest_size) {
    LT_ASSERT(capacity && (capacity & (capacity - 1)) == 0);
    uint64_t first = (position & (capacity - 1)) * SLOT_WORDS;
    cursor at = {first + 1, position};
    put_word(&at, kind | (uint64_t)(fixed_size + rest_size) << 32);
    put_word(&at, lt_now());
    put_bytes(&at, fixed, fixed_size);
    put_bytes(&at, rest, rest_size);
    LT_ASSERT((at.index - first + SLOT_WORDS - 1) / SLOT_WORDS == lt_record_slots(fixed_size + rest_size));
    __atomic_store_n(&words[first], (uint32_t)(position + 1) | at.checksum << 32, __ATOMIC_RELEASE);
}

bool lt_write(enum lt_kind kind, const void *fixed, size_t fixed_size, const void *rest, size_t rest_size) {
    LT_ASSERT(kind >= LT_START);
    LT_ASSERT(fixed || !fixed_size);
    LT_ASSERT(!rest_size || (rest && fixed_size % 8 == 0));
    if (!lt_active() || fixed_size + rest_size > LT_MAX_PAYLOAD)
        return false;
    uint64_t position, slots = lt_record_slots(fixed_size + rest_size);
    if (!try_reserve(slots, capacity, &position) && !wait_and_reserve(slots, &position)) {
        __atomic_fetch_add(&header->lost, 1, __ATOMIC_RELAXED);
        return false;
    }
    fill(position, kind, fixed, fixed_size, rest, rest_size);
    return true;
}

bool lt_ring_is_idle(void) {
    LT_ASSERT(header);
    uint64_t tail = __atomic_load_n(&header->tail, __ATOMIC_ACQUIRE);
    return __atomic_load_n(&header->head, __ATOMIC_RELAXED) - tail < capacity / 2;
}
