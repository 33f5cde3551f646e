/* The exact set of live blocks behind the filter. Only blocks.c uses it. */
#ifndef LT_LIVE_SET_H
#define LT_LIVE_SET_H

#include "core/shim.h"

#define LT_NO_GENERATION 0xff

/* Lower values mark the states of a slot, and cannot be held. */
#define LT_LOWEST_ADDRESS 2

bool lt_live_insert(uintptr_t address, const lt_block *block);
bool lt_live_find(uintptr_t address, lt_account account, lt_account mask, bool remove, lt_block *found);
size_t lt_live_count(void);

/* The first live block at or after `*cursor`, which is moved past it; NULL at the end. Its generation may be
 * exchanged in place. A removal takes it, leaving LT_NO_GENERATION. */
lt_block *lt_live_next(size_t *cursor, uintptr_t *address, lt_block *copy);

void lt_live_clear(void);

#endif
