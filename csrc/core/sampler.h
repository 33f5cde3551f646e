/* Poisson sampling by bytes: a block of size Z is recorded with probability 1 - exp(-Z / interval). */
#ifndef LT_SAMPLER_H
#define LT_SAMPLER_H

#include "core/shim.h"

/* The whole fast path. After true, the caller must call lt_sample or lt_sample_begin. */
static inline bool lt_sample_due(size_t size) {
    return LT_UNLIKELY(__builtin_sub_overflow(lt_thread.countdown, size, &lt_thread.countdown));
}

#define LT_NOT_SAMPLED (-1)
#define LT_MOST_COARSENESS 10
#define LT_SMALLEST_ADAPTING_INTERVAL 65536 /* whoever asks for a smaller one gets just that */

/* Draws the next countdown. Returns the coarseness to record this block with, or LT_NOT_SAMPLED. */
int lt_sample_begin(size_t size);

/* Draws again for a sampled block, so that it is as if the interval had been doubled that often. Returns as above. */
int lt_sample_again(size_t size, int coarseness, int doublings);

double lt_chance_of_sampling(size_t size, int coarseness);

/* At start-up and after a fork: the calling thread draws afresh. */
void lt_sampler_restart(void);

#endif
