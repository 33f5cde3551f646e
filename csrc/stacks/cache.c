#include "stacks/cache.h"

__attribute__((aligned(64))) lt_cache_entry lt_cache[1 << LT_CACHE_BITS][2];

static void push_word(uint64_t *newer, uint64_t *older, uint64_t word) {
    __atomic_store_n(older, __atomic_load_n(newer, __ATOMIC_RELAXED), __ATOMIC_RELAXED);
    __atomic_store_n(newer, word, __ATOMIC_RELAXED);
}

void lt_cache_store(uint64_t key, lt_cached value) {
    lt_cache_entry *set = lt_cache[key >> (64 - LT_CACHE_BITS)];
    uint64_t check = key;
    for (size_t index = 0; index < LT_COUNT(value.words); index++) {
        push_word(&set[0].value.words[index], &set[1].value.words[index], value.words[index]);
        check += value.words[index];
    }
    push_word(&set[0].check, &set[1].check, check);
}
