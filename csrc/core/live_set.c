/* A block may sit in either of two buckets of a cache line each, so there are no chains and no tombstones.
 * When both are full it goes to the next table, eight times the size, which is mapped on first use. */
#include "core/live_set.h"

#include <string.h>
#include <sys/mman.h>

#include "core/filter.h"
#include "core/sampler.h"

#define BUCKET 8
#define FIRST_TABLE_BITS 12
#define SAMPLING_TABLES 3 /* 299,008 blocks in 11.4 MiB */
#define ALL_TABLES 6      /* 153 million, for small sampling intervals */
#define EMPTY 0
#define CHANGING 1
#define STUCK UINT8_MAX

/* Aligned for any page size, so that a forked child can drop it whole. */
__attribute__((aligned(65536))) uint8_t lt_filter[LT_FILTER_CELLS];

static uintptr_t *tables[ALL_TABLES]; /* each is its addresses, then its blocks */
static size_t count;

/* A signal handler may fork in the middle of a change, which the child then finishes on a set that has been cleared.
 * Assertions about a change hold only if this count has not moved since it began. */
static unsigned clearings;

static unsigned era(void) {
    return LT_DEBUG ? __atomic_load_n(&clearings, __ATOMIC_ACQUIRE) : 0;
}

static size_t table_slots(int table) {
    LT_ASSERT(table >= 0 && table < ALL_TABLES);
    return (size_t)1 << (FIRST_TABLE_BITS + 3 * table);
}

static size_t table_bytes(int table) {
    return table_slots(table) * (sizeof(uintptr_t) + sizeof(lt_block));
}

static lt_block *block_at(uintptr_t *addresses, int table, size_t slot) {
    LT_ASSERT(addresses == __atomic_load_n(&tables[table], __ATOMIC_RELAXED) && slot < table_slots(table));
    return (lt_block *)(addresses + table_slots(table)) + slot;
}

static size_t candidate(uint64_t hash, int table, int which) {
    size_t bucket = (which < BUCKET ? hash : hash >> 32) * BUCKET;
    return (bucket + (size_t)which % BUCKET) & (table_slots(table) - 1);
}

static uint64_t hash_of(uintptr_t address) {
    return lt_mix(lt_mix(0, address), 0);
}

static uintptr_t *existing_table(int table) {
    return table < ALL_TABLES ? __atomic_load_n(&tables[table], __ATOMIC_ACQUIRE) : NULL;
}

static uintptr_t *mapped_table(int table) {
    uintptr_t *present = existing_table(table);
    if (present)
        return present;
    LT_ASSERT(table == 0 || existing_table(table - 1)); /* a search stops at the first that is missing */
    uintptr_t *made = lt_pages(table_bytes(table));
    if (!made || __atomic_compare_exchange_n(&tables[table], &present, made, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        return made;
    lt_release_pages(made, table_bytes(table));
    return present;
}

/* A cell that has overflowed no longer knows its count, so it stays set. */
static void adjust_filter(uintptr_t address, int change) {
    uint8_t *cell = lt_filter_cell(address), old = __atomic_load_n(cell, __ATOMIC_RELAXED);
    while (old != STUCK &&
           !__atomic_compare_exchange_n(cell, &old, (uint8_t)(old + change), true, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        ;
    __atomic_fetch_add(&count, (size_t)change, __ATOMIC_RELAXED);
}

static bool claim(uintptr_t *slot, uintptr_t expected) {
    return __atomic_compare_exchange_n(slot, &expected, CHANGING, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

static bool is_claimed(const uintptr_t *slot) {
    return __atomic_load_n(slot, __ATOMIC_RELAXED) == CHANGING;
}

/* Field by field, since a walk of the set may read a block while its slot is reused. */
static void copy_block(lt_block *to, const lt_block *from) {
#define COPY(field) __atomic_store_n(&to->field, __atomic_load_n(&from->field, __ATOMIC_RELAXED), __ATOMIC_RELAXED)
    COPY(generation);
    COPY(size);
    COPY(stack);
    COPY(label);
    COPY(coarseness);
    COPY(account);
    COPY(place);
#undef COPY
}

bool lt_live_insert(uintptr_t address, const lt_block *block) {
    LT_ASSERT(address > CHANGING);
    LT_ASSERT(block->generation != LT_NO_GENERATION);
    unsigned began = era();
    uint64_t hash = hash_of(address);
    int limit = lt_settings.sample_bytes < LT_SMALLEST_ADAPTING_INTERVAL ? ALL_TABLES : SAMPLING_TABLES;
    uintptr_t *addresses;
    for (int table = 0; table < limit && (addresses = mapped_table(table)); table++) {
        for (int attempt = 0; attempt < 2 * BUCKET; attempt++) {
            /* Alternating between the buckets fills the emptier one first. */
            size_t slot = candidate(hash, table, attempt % 2 * BUCKET + attempt / 2);
            if (__atomic_load_n(&addresses[slot], __ATOMIC_RELAXED) != EMPTY || !claim(&addresses[slot], EMPTY))
                continue;
            copy_block(block_at(addresses, table, slot), block);
            adjust_filter(address, 1);
            LT_ASSERT(lt_maybe_live((void *)address) || era() != began);
            LT_ASSERT(is_claimed(&addresses[slot]) || era() != began);
            __atomic_store_n(&addresses[slot], address, __ATOMIC_RELEASE);
            return true;
        }
    }
    return false;
}

bool lt_live_find(uintptr_t address, lt_account account, lt_account mask, bool remove, lt_block *found) {
    if (address <= CHANGING || !lt_maybe_live((void *)address))
        return false;
    unsigned began = era();
    uint64_t hash = hash_of(address);
    uintptr_t *addresses;
    for (int table = 0; (addresses = existing_table(table)); table++) {
        for (int which = 0; which < 2 * BUCKET; which++) {
            size_t slot = candidate(hash, table, which);
            if (__atomic_load_n(&addresses[slot], __ATOMIC_ACQUIRE) != address)
                continue;
            lt_block *block = block_at(addresses, table, slot);
            copy_block(found, block);
            if ((found->account ^ account) & mask)
                continue;
            if (!remove)
                return true;
            if (!claim(&addresses[slot], address))
                continue;
            found->generation = __atomic_exchange_n(&block->generation, LT_NO_GENERATION, __ATOMIC_RELAXED);
            LT_ASSERT(found->generation != LT_NO_GENERATION || era() != began);
            LT_ASSERT(is_claimed(&addresses[slot]) || era() != began);
            LT_ASSERT((lt_maybe_live((void *)address) && lt_live_count() > 0) || era() != began);
            __atomic_store_n(&addresses[slot], EMPTY, __ATOMIC_RELEASE);
            adjust_filter(address, -1);
            return true;
        }
    }
    return false;
}

size_t lt_live_count(void) {
    return __atomic_load_n(&count, __ATOMIC_RELAXED);
}

lt_block *lt_live_next(size_t *cursor, uintptr_t *address, lt_block *copy) {
    size_t before = 0;
    uintptr_t *addresses;
    for (int table = 0; (addresses = existing_table(table)); before += table_slots(table++)) {
        while (*cursor - before < table_slots(table)) {
            size_t slot = (*cursor)++ - before;
            *address = __atomic_load_n(&addresses[slot], __ATOMIC_ACQUIRE);
            if (*address > CHANGING) {
                copy_block(copy, block_at(addresses, table, slot));
                return block_at(addresses, table, slot);
            }
        }
    }
    return NULL;
}

static void zero(void *pages, size_t size) {
    if (madvise(pages, size, MADV_DONTNEED) != 0)
        memset(pages, 0, size);
}

void lt_live_clear(void) {
    zero(lt_filter, sizeof lt_filter);
    for (int table = 0; existing_table(table); table++)
        zero(tables[table], table_bytes(table));
    count = 0;
    clearings += LT_DEBUG;
}
