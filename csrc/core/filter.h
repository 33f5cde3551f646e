/* Counts live blocks by a few bits of their address, so that nearly every free is one load.
 * Neighbouring addresses share cache lines here, so the filter is as warm as the heap is. */
#ifndef LT_FILTER_H
#define LT_FILTER_H

#include "core/shim.h"

#define LT_FILTER_CELLS (1u << 18)
/* A cell for each 512 bytes: a cache line then covers 32 KiB of heap, and 0.2% of blocks share a sample's cell. */
#define LT_FILTER_GRAIN 9

extern LT_HIDDEN uint8_t lt_filter[LT_FILTER_CELLS];

static inline uint8_t *lt_filter_cell(uintptr_t address) {
    return &lt_filter[address >> LT_FILTER_GRAIN & (LT_FILTER_CELLS - 1)];
}

static inline bool lt_maybe_live(const void *address) {
    return __atomic_load_n(lt_filter_cell((uintptr_t)address), __ATOMIC_RELAXED) != 0;
}

#endif
