/* Threads update a place without agreeing. Only `live` must be exact, and no race can bias an estimate: a block is
 * weighed by the interval at which it was sampled, whatever chose that. */
#include "core/lifetimes.h"

#include <string.h>

#include "core/rate.h"
#include "core/sampler.h"

#define PLACES 2048
#define TICK_BITS 20         /* of nanoseconds: about a millisecond */
#define YOUNG_TICKS 128      /* within which all that a place holds must have gone again */
#define MOST_LIVE 32         /* samples. More may be a peak, which deserves the finer ones. */
#define YOUNG_PER_DOUBLING 6 /* samples in a row */
#define MOST_DOUBLINGS 2
#define BUSY_SAMPLES 128 /* in a period. Fewer cost under a thousandth of it. */

#define LOAD(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)
#define STORE(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELAXED)

typedef struct {
    uint32_t live;
    uint32_t since; /* the tick at which it last had none */
    uint32_t young; /* samples since one grew old */
} place_state;

static place_state places[PLACES];

static uint32_t tick(void) {
    return (uint32_t)(lt_roughly_now() >> TICK_BITS);
}

static bool is_busy(void) {
    static LT_THREAD_LOCAL lt_rate samples;
    lt_count_event(&samples);
    return samples.events + samples.events_before > BUSY_SAMPLES;
}

/* A larger block is sampled nearly always, and stays so. */
bool lt_may_be_spared(size_t size) {
    uint64_t interval = lt_settings.sample_bytes;
    return interval >= LT_SMALLEST_ADAPTING_INTERVAL && size < interval << MOST_DOUBLINGS && is_busy();
}

uint16_t lt_place_of(uint64_t instruction, size_t size) {
    unsigned size_class = (unsigned)__builtin_clzl(size | 1) / 2;
    return (uint16_t)(1 + (lt_mix(lt_mix(0, instruction), size_class) >> 32) % (PLACES - 1));
}

static void note_age(place_state *place) {
    if (tick() - LOAD(place->since) > YOUNG_TICKS)
        STORE(place->young, 0);
}

int lt_doublings_at(uint16_t number) {
    LT_ASSERT(number != LT_NO_PLACE && number < PLACES);
    place_state *place = &places[number];
    uint32_t live = LOAD(place->live);
    if (live)
        note_age(place);
    return live > MOST_LIVE ? 0 : (int)(LOAD(place->young) / YOUNG_PER_DOUBLING);
}

void lt_life_begins(uint16_t number) {
    place_state *place = &places[number];
    if (number != LT_NO_PLACE && __atomic_fetch_add(&place->live, 1, __ATOMIC_RELAXED) == 0)
        STORE(place->since, tick());
}

void lt_life_ends(uint16_t number) {
    if (number == LT_NO_PLACE)
        return;
    place_state *place = &places[number];
    uint32_t young = LOAD(place->young);
    if (young < MOST_DOUBLINGS * YOUNG_PER_DOUBLING)
        STORE(place->young, young + 1);
    note_age(place);
    __atomic_fetch_sub(&place->live, 1, __ATOMIC_RELAXED);
}

void lt_lifetimes_clear(void) {
    memset(places, 0, sizeof places);
}
