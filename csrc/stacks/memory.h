/* Reading memory that may not be there. A signal can catch the interpreter between two stores, and a
 * coroutine library can leave anything on a stack, so no pointer is followed before it is checked. */
#ifndef LT_MEMORY_H
#define LT_MEMORY_H

#include "core/shim.h"

#define LT_PAGE_SHIFT 12
#define LT_KNOWN_PAGES 8192

/* The numbers, plus one, of pages that the kernel has said are readable. */
extern LT_HIDDEN uintptr_t lt_known_pages[LT_KNOWN_PAGES];

bool lt_probe(uintptr_t address, size_t size);
void lt_forget_pages(uintptr_t address, size_t size);

static inline bool lt_readable(uintptr_t address, size_t size) {
    uintptr_t page = address >> LT_PAGE_SHIFT;
    bool known = __atomic_load_n(&lt_known_pages[page % LT_KNOWN_PAGES], __ATOMIC_RELAXED) == page + 1;
    bool within = size <= ((page + 1) << LT_PAGE_SHIFT) - address;
    return LT_LIKELY(known && within) || lt_probe(address, size);
}

/* Unchecked loads, of any alignment, from memory that a sanitizer may consider out of bounds. */
#define LT_DEFINE_PEEK(name, type)                                                                                     \
    __attribute__((no_sanitize("address", "thread"))) static inline type name(uintptr_t address) {                     \
        typedef type __attribute__((aligned(1), may_alias)) unaligned;                                                 \
        return *(const unaligned *)address;                                                                            \
    }
LT_DEFINE_PEEK(lt_peek8, uint8_t)
LT_DEFINE_PEEK(lt_peek16, uint16_t)
LT_DEFINE_PEEK(lt_peek32, uint32_t)
LT_DEFINE_PEEK(lt_peek, uintptr_t)

/* The word at `address`, or 0 if it cannot be read. */
static inline uintptr_t lt_load(uintptr_t address) {
    return lt_readable(address, sizeof(uintptr_t)) ? lt_peek(address) : 0;
}

/* The bytes must be readable. */
static inline uint64_t lt_hash_bytes(uint64_t hash, uintptr_t bytes, size_t size) {
    hash = lt_mix(hash, size);
    if (size < 8) {
        while (size)
            hash = lt_mix(hash, lt_peek8(bytes + --size));
        return hash;
    }
    for (size_t at = 0; at + 8 < size; at += 8)
        hash = lt_mix(hash, lt_peek(bytes + at));
    return lt_mix(hash, lt_peek(bytes + size - 8));
}

#endif
