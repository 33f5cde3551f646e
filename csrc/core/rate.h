/* Counts a thread's events in periods of about a second, to tell when they come too often for their full cost. */
#ifndef LT_RATE_H
#define LT_RATE_H

#include "core/shim.h"

#define LT_PERIOD_BITS 30 /* of nanoseconds */

typedef struct {
    uint32_t period;
    uint32_t events, events_before; /* in that period, and in the one before */
} lt_rate;

static inline void lt_count_event(lt_rate *rate) {
    uint32_t now = (uint32_t)(lt_roughly_now() >> LT_PERIOD_BITS);
    if (now != rate->period)
        *rate = (lt_rate){now, 0, now == rate->period + 1 ? rate->events : 0};
    rate->events++;
}

#endif
