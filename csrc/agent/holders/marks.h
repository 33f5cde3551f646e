/* The objects that a walk has met, as a bit for each 16 bytes of memory, which no two objects begin in. */
#ifndef LT_AGENT_MARKS_H
#define LT_AGENT_MARKS_H

#include "core/shim.h"

typedef struct {
    uint8_t *byte; /* NULL if there is no room for more */
    uint8_t bit;
} lt_mark;

/* False if there is no memory for them. */
bool lt_marks_begin(void);
void lt_marks_end(void);

lt_mark lt_mark_of(const void *address);

/* What cannot be marked is not entered, or a cycle would never end. */
static inline bool lt_is_set(lt_mark mark) {
    return !mark.byte || *mark.byte & mark.bit;
}

static inline void lt_set(lt_mark mark) {
    *mark.byte |= mark.bit;
}

static inline void lt_unset(lt_mark mark) {
    *mark.byte &= (uint8_t)~mark.bit;
}

bool lt_marks_ran_out(void);

#endif
