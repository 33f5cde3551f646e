#include "core/blocks.h"

#include <string.h>

#include "core/lifetimes.h"
#include "core/live_set.h"
#include "core/notes.h"
#include "core/ring.h"

/* After a loss the collector's sums are wrong, so the live set is sent again under a new generation. Whoever
 * records a block does a share of that work, while the ring has room. */
static struct {
    bool taken, unfinished;
    uint8_t generation;
    size_t cursor;
    lt_resend answered;
} resend;

static void send_block(enum lt_kind kind, uintptr_t address, const lt_block *block) {
    lt_block_record record = {*block, address};
    LT_WRITE(kind, record);
}

static uint8_t current_generation(void) {
    return __atomic_load_n(&resend.generation, __ATOMIC_ACQUIRE);
}

static bool collector_is_behind(void) {
    lt_ring_header *ring = lt_ring();
    return __atomic_load_n(&ring->lost, __ATOMIC_RELAXED) != __atomic_load_n(&resend.answered.lost, __ATOMIC_RELAXED) ||
           __atomic_load_n(&ring->resend_requests, __ATOMIC_RELAXED) !=
               __atomic_load_n(&resend.answered.requests, __ATOMIC_RELAXED);
}

static void begin_resend(void) {
    lt_resend record = {
        .lost = __atomic_load_n(&lt_ring()->lost, __ATOMIC_RELAXED),
        .requests = __atomic_load_n(&lt_ring()->resend_requests, __ATOMIC_RELAXED),
        .generation = (current_generation() + 1u) % LT_NO_GENERATION,
    };
    LT_ASSERT(record.generation != LT_NO_GENERATION);
    if (!LT_WRITE(LT_RESEND, record))
        return;
    __atomic_store_n(&resend.answered.lost, record.lost, __ATOMIC_RELAXED);
    __atomic_store_n(&resend.answered.requests, record.requests, __ATOMIC_RELAXED);
    resend.answered.generation = record.generation;
    resend.cursor = 0;
    __atomic_store_n(&resend.unfinished, true, __ATOMIC_RELAXED);
    __atomic_store_n(&resend.generation, (uint8_t)record.generation, __ATOMIC_RELEASE);
}

static void continue_resend(void) {
    uint8_t generation = current_generation();
    while (lt_ring_is_idle()) {
        uintptr_t address;
        lt_block copy, *block = lt_live_next(&resend.cursor, &address, &copy);
        if (!block) {
            __atomic_store_n(&resend.unfinished, false, __ATOMIC_RELAXED);
            LT_WRITE(LT_RESENT, resend.answered);
            return;
        }
        /* If a free wins this race it carries the old generation, and neither record counts. */
        if (copy.generation != generation && copy.generation != LT_NO_GENERATION &&
            __atomic_compare_exchange_n(&block->generation, &copy.generation, generation, false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED)) {
            copy.generation = generation;
            send_block(LT_ALLOC, address, &copy);
        }
    }
}

static void mend_losses(void) {
    if (LT_LIKELY(!collector_is_behind() && !__atomic_load_n(&resend.unfinished, __ATOMIC_RELAXED)))
        return;
    if (!lt_ring_is_idle() || __atomic_test_and_set(&resend.taken, __ATOMIC_ACQUIRE))
        return;
    if (collector_is_behind())
        begin_resend();
    if (resend.unfinished)
        continue_resend();
    __atomic_clear(&resend.taken, __ATOMIC_RELEASE);
}

LT_SLOW static void report_full_set(void) {
    static bool reported;
    if (!__atomic_test_and_set(&reported, __ATOMIC_RELAXED))
        lt_notice("table full",
                  "A process has more live blocks than leaktrace can follow, so its figures are too low.");
}

void lt_block_restore(uintptr_t address, const lt_block *block) {
    if (!lt_active())
        return;
    /* A block that is still here was freed where no hook saw it. */
    lt_block_remove(address, block->account, LT_MATCH_EXACT, NULL);
    lt_block record = *block;
    record.generation = current_generation();
    lt_life_begins(record.place); /* first, since another thread may end it as soon as it is in the set */
    if (lt_live_insert(address, &record))
        send_block(LT_ALLOC, address, &record);
    else
        report_full_set();
    mend_losses();
}

static void add(uintptr_t address, lt_block block) {
    block.label = lt_label();
    if (address >= LT_LOWEST_ADDRESS)
        lt_block_restore(address, &block);
}

void lt_block_add(uintptr_t address, size_t size, lt_account account, uint64_t stack) {
    LT_ASSERT(LT_ACCOUNT_RESOURCE(account) <= LT_DEVICE);
    add(address, (lt_block){.size = size, .stack = stack, .coarseness = LT_EXACT, .account = account});
}

void lt_block_add_sample(uintptr_t address, size_t size, uint8_t coarseness, uint16_t place, uint64_t stack) {
    add(address,
        (lt_block){.size = size, .stack = stack, .coarseness = coarseness, .account = LT_HEAP_ACCOUNT, .place = place});
}

bool lt_block_remove(uintptr_t address, lt_account account, lt_account mask, lt_block *removed) {
    lt_block block;
    if (!lt_live_find(address, account, mask, true, &block))
        return false;
    LT_ASSERT(((block.account ^ account) & mask) == 0);
    lt_life_ends(block.place);
    send_block(LT_FREE, address, &block);
    if (removed)
        *removed = block;
    return true;
}

bool lt_block_find(uintptr_t address, lt_account account, lt_account mask, lt_block *found) {
    lt_block unwanted;
    return lt_live_find(address, account, mask, false, found ? found : &unwanted);
}

size_t lt_blocks_count(void) {
    return lt_live_count();
}

void lt_blocks_each(void (*callback)(uintptr_t, const lt_block *, void *), void *context) {
    uintptr_t address;
    lt_block block;
    for (size_t cursor = 0; lt_live_next(&cursor, &address, &block);)
        callback(address, &block, context);
}

void lt_blocks_after_fork(void) {
    lt_live_clear();
    lt_lifetimes_clear();
    memset(&resend, 0, sizeof resend);
}

void lt_blocks_forget(void) {
    LT_ASSERT(!lt_active());
    uintptr_t address;
    lt_block block;
    for (size_t cursor = 0; lt_live_next(&cursor, &address, &block);)
        lt_live_find(address, block.account, LT_MATCH_EXACT, true, &block);
    lt_lifetimes_clear();
    memset(&resend, 0, sizeof resend);
}

unsigned lt_device_kind(const char *name) {
    LT_ASSERT(name);
    static unsigned used;
    const unsigned last = LT_DEVICE_KINDS - 1;
    lt_ring_header *ring = lt_ring();
    if (!ring)
        return last;
    for (unsigned kind = 1; kind <= last; kind++)
        if (strncmp(ring->device_names[kind], name, LT_DEVICE_NAME_BYTES - 1) == 0)
            return kind;
    /* Two threads may both add a name. The collector goes by names, so that does no harm. */
    unsigned kind = __atomic_add_fetch(&used, 1, __ATOMIC_RELAXED);
    if (kind > last)
        return last;
    memcpy(ring->device_names[kind], name, strnlen(name, LT_DEVICE_NAME_BYTES - 1));
    return kind;
}
