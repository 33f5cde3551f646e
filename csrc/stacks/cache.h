/* What is slow to work out about a frame, remembered under a hash of all that it depends on.
 * Threads write without agreeing on it: an entry that two of them tore fails its check and is a miss. */
#ifndef LT_CACHE_H
#define LT_CACHE_H

#include "core/shim.h"

#define LT_CACHE_BITS 13

typedef struct {
    uint64_t words[3];
} lt_cached;

typedef struct {
    uint64_t check;
    lt_cached value;
} lt_cache_entry;

/* The two entries of a set share a cache line, the newer first. */
extern LT_HIDDEN lt_cache_entry lt_cache[1 << LT_CACHE_BITS][2];

static inline bool lt_cache_read(const lt_cache_entry *entry, uint64_t key, lt_cached *value) {
    uint64_t first = value->words[0] = __atomic_load_n(&entry->value.words[0], __ATOMIC_RELAXED);
    uint64_t second = value->words[1] = __atomic_load_n(&entry->value.words[1], __ATOMIC_RELAXED);
    uint64_t third = value->words[2] = __atomic_load_n(&entry->value.words[2], __ATOMIC_RELAXED);
    return __atomic_load_n(&entry->check, __ATOMIC_RELAXED) == key + first + second + third;
}

/* The sets that the previous capture used. The job's own work pushes them out of the processor's caches between
 * samples, and a walk would wait for each in turn; the next stack is mostly the same, so all are fetched at once. */
typedef struct {
    size_t length;
    uint16_t sets[128];
} lt_trail;

static inline void lt_trail_restart(lt_trail *trail) {
    for (size_t index = 0; index < trail->length && index < LT_COUNT(trail->sets); index++)
        __builtin_prefetch(lt_cache[trail->sets[index]]);
    trail->length = 0;
}

/* The high bits of `key` must be well mixed. */
static inline bool lt_cache_find(uint64_t key, lt_cached *value, lt_trail *trail) {
    trail->sets[trail->length++ % LT_COUNT(trail->sets)] = (uint16_t)(key >> (64 - LT_CACHE_BITS));
    const lt_cache_entry *set = lt_cache[key >> (64 - LT_CACHE_BITS)];
    return LT_LIKELY(lt_cache_read(&set[0], key, value)) || lt_cache_read(&set[1], key, value);
}

void lt_cache_store(uint64_t key, lt_cached value);

#endif
