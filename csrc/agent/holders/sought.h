/* The blocks that a search looks for: those of the stacks that grow. Each is claimed by the first object that has it.
 */
#ifndef LT_AGENT_SOUGHT_H
#define LT_AGENT_SOUGHT_H

#include "agent/holders/growth.h"
#include "core/filter.h"

typedef struct {
    uintptr_t address;
    float bytes;
    uint16_t stack; /* a position in lt_sought_stacks */
    bool claimed;
} lt_sought_block;

/* False if there is no memory for them. */
bool lt_sought_begin(lt_purpose purpose);
void lt_sought_end(void);

const lt_sought_stack *lt_sought_stacks(size_t *count);

/* The unclaimed block that begins at `address`, which is now claimed; or NULL. Test lt_maybe_live first. */
const lt_sought_block *lt_claim(uintptr_t address);

/* Says that a claimed block stands for `factor` of its kind, since a part of a large container was left out. */
void lt_sought_found(const lt_sought_block *block, double factor);

/* The growth that no object has been found to have. */
double lt_unexplained_bytes(void);

#endif
