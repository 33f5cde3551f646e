/* Which of this process's stacks grow, judged from the live set alone. It decides when a search is worth its cost, and
 * what that looks for. The verdict is made elsewhere, from the trace, so this errs on the side of searching. */
#ifndef LT_AGENT_GROWTH_H
#define LT_AGENT_GROWTH_H

#include "core/shim.h"

#define LT_MOST_SOUGHT_STACKS 1024

typedef enum { LT_FOR_GROWTH, LT_FOR_PEAK, LT_FOR_TESTS } lt_purpose;

typedef struct {
    uint64_t stack;
    unsigned resource;
    double bytes, count; /* live, as the search began */
    double grown;        /* of those bytes, what came with repeated rises */
    double found;
} lt_sought_stack;

/* At the start of a process. */
void lt_growth_begin(void);

/* Reads the live set. A rise counts once two of three looks have seen it. */
void lt_growth_look(void);

/* A look in which every rise counts, since there may be no other. */
void lt_growth_look_once(void);

/* Whether anything has grown by half since the last search. */
bool lt_growth_is_news(void);

/* Whether anything has grown in the later half of the process's life. */
bool lt_growth_is_recent(void);

/* Whether its descriptors, threads, children and shared mappings have risen more than once, or may be a test's. */
bool lt_handles_grow(void);

/* For a search that cannot wait until the collector has counted them. */
void lt_assume_handles_grow(bool assumed);

/* Whether large stacks have doubled since the last search for a peak, whether at once or by degrees. */
bool lt_peak_is_news(void);

/* Begins a search: fills in the stacks to seek, and returns their number. */
size_t lt_growth_choose(lt_sought_stack *stacks, lt_purpose purpose);

void lt_growth_end_search(void);

/* The position of a block's stack among those, or -1. */
int lt_growth_position_of(const lt_block *block);

/* The bytes that a sampled block stands for. */
double lt_weight_of(const lt_block *block);

#endif
