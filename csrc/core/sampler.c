#include "core/sampler.h"

#include <string.h>

#include "core/live_set.h"
#include "core/notes.h"
#include "core/ring.h"

/* Beyond FINE_BLOCKS live blocks the interval doubles with every BLOCKS_PER_DOUBLING more. Each sample carries
 * its own weight, so the estimate stays unbiased, and the live set holds terabytes. */
#define FINE_BLOCKS 65536
#define BLOCKS_PER_DOUBLING 16384
#define LN_2 0.6931471805599453

static uint64_t next_random(void) {
    lt_thread.random += 0x9e3779b97f4a7c15ULL;
    return lt_mix(lt_mix(lt_thread.random, 0), lt_thread.random >> 32);
}

/* ln x for x > 0, to seven digits, since the shim does not link libm. */
static double logarithm(double x) {
    LT_ASSERT(x > 0);
    uint64_t bits;
    memcpy(&bits, &x, 8);
    int exponent = (int)(bits >> 52) - 1023;
    bits = (bits & ((1ULL << 52) - 1)) | 1023ULL << 52;
    memcpy(&x, &bits, 8);
    double t = (x - 1) / (x + 1), u = t * t;
    return exponent * LN_2 + 2 * t * (1 + u * (1. / 3 + u * (1. / 5 + u * (1. / 7 + u * (1. / 9 + u / 11)))));
}

/* In (0, 1]. */
static double uniform(void) {
    return (double)(int64_t)((next_random() >> 11) + 1) * 0x1p-53;
}

/* 1 - exp(-x), as (1 - x/n)^n for a large n. */
double lt_chance_of_sampling(size_t size, int coarseness) {
    double x = (double)size / (double)(lt_settings.sample_bytes << coarseness);
    if (x > 30)
        return 1;
    if (x < 0.001)
        return x;
    double missed = 1 - x / (1 << 16);
    for (int squarings = 0; squarings < 16; squarings++)
        missed *= missed;
    return 1 - missed;
}

static uint8_t wanted_coarseness(void) {
    static bool reported;
    size_t live = lt_live_count();
    if (live < FINE_BLOCKS || lt_settings.sample_bytes < LT_SMALLEST_ADAPTING_INTERVAL)
        return 0;
    if (!__atomic_test_and_set(&reported, __ATOMIC_RELAXED))
        lt_notice("coarser sampling", "A process holds so many blocks that its new ones are sampled more sparsely.");
    size_t doublings = 1 + (live - FINE_BLOCKS) / BLOCKS_PER_DOUBLING;
    return doublings < LT_MOST_COARSENESS ? (uint8_t)doublings : LT_MOST_COARSENESS;
}

static void draw(void) {
    lt_thread.coarseness = wanted_coarseness();
    double gap = -logarithm(uniform()) * (double)lt_settings.sample_bytes * (1 << lt_thread.coarseness);
    LT_ASSERT(lt_settings.sample_bytes > 1 && gap >= 0);
    lt_thread.countdown = gap < 0x1p62 ? (size_t)(int64_t)gap : (size_t)1 << 62;
}

int lt_sample_begin(size_t size) {
    if (!lt_active()) {
        lt_thread.countdown = lt_settings.sample_bytes; /* it may be attached to */
        return LT_NOT_SAMPLED;
    }
    if (lt_settings.sample_bytes == 1) {
        lt_thread.countdown = 0;
        return lt_thread.muted ? LT_NOT_SAMPLED : LT_EXACT;
    }
    if (!lt_thread.random) {
        /* A new thread's countdown is 0 without having been drawn. */
        lt_thread.random = lt_mix(lt_now(), (uintptr_t)&lt_thread) | 1;
        draw();
        if (!lt_sample_due(size))
            return LT_NOT_SAMPLED;
    }
    int coarseness = lt_thread.coarseness;
    draw();
    return lt_thread.muted ? LT_NOT_SAMPLED : coarseness;
}

int lt_sample_again(size_t size, int coarseness, int doublings) {
    int coarser = coarseness + doublings;
    if (!doublings || coarser > LT_MOST_COARSENESS)
        return coarseness;
    /* With m for the chance of a miss, each doubling of the interval divides 1 - m * m by 1 + m. */
    double missed = 1 - lt_chance_of_sampling(size, coarser), ratio = 1;
    for (; doublings; doublings--, missed *= missed)
        ratio *= 1 + missed;
    return uniform() * ratio <= 1 ? coarser : LT_NOT_SAMPLED;
}

void lt_sampler_restart(void) {
    lt_thread.random = 0;
    lt_thread.countdown = 0;
}
