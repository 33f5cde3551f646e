/* Finds the places whose blocks all die young. They take most samples and hold no leak, so they can do with fewer.
 * A place is a Python instruction and a class of sizes, which is known without the cost of a stack. */
#ifndef LT_LIFETIMES_H
#define LT_LIFETIMES_H

#include "core/shim.h"

#define LT_NO_PLACE 0

/* Whether a block that is due should be asked about at all. It counts the calling thread's samples. */
bool lt_may_be_spared(size_t size);

/* Places may share a number, and are then spared only if both can be. */
uint16_t lt_place_of(uint64_t instruction, size_t size);

/* How often the interval may be doubled for this place's next block. */
int lt_doublings_at(uint16_t place);

/* As a block enters the live set, and as it leaves. */
void lt_life_begins(uint16_t place);
void lt_life_ends(uint16_t place);

/* With the live set. */
void lt_lifetimes_clear(void);

#endif
