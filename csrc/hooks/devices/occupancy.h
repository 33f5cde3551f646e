/* How a pool's blocks lie in the chunks that the driver gave it. */
#ifndef LT_OCCUPANCY_H
#define LT_OCCUPANCY_H

#include "core/shim.h"

/* The last two are LT_UNKNOWN where a block lies in no known chunk, as in mapped virtual memory. */
typedef struct {
    uint64_t live, reserved;
    uint64_t cached; /* unused bytes in chunks that hold a block; other chunks may not be the pool's at all */
    uint64_t largest_free;
} lt_occupancy;

/* Reads the whole live set. The level of `account` is ignored. */
lt_occupancy lt_measure(lt_account account);

/* Finds the account of the driver's chunk that holds `address`. Reads the whole live set. */
bool lt_chunk_holding(uintptr_t address, lt_account *account);

#endif
