/* The writing end of the ring. Lock-free, safe in signal handlers, and errno is left alone. */
#ifndef LT_RING_H
#define LT_RING_H

#include "core/shim.h"

/* Writes one record whose payload is `fixed` followed by `rest`, at most LT_MAX_PAYLOAD in all.
 * `fixed_size` is a multiple of 8 where `rest` is given. False if it was dropped. */
bool lt_write(enum lt_kind kind, const void *fixed, size_t fixed_size, const void *rest, size_t rest_size);

#define LT_WRITE(kind, record) lt_write(kind, &(record), sizeof(record), NULL, 0)

/* Whether the ring is less than half full, so that work which can wait may use it. */
bool lt_ring_is_idle(void);

/* The header of this process's ring, or NULL. */
lt_ring_header *lt_ring(void);

/* The label that new blocks get: the agent's name for the pass or phase that is running. */
uint32_t lt_label(void);
void lt_set_label(uint32_t label);

/* Start-up and fork: makes `memory` this process's ring, or leaves it with none. */
void lt_ring_use(lt_ring_header *memory, size_t slots);

/* Stops its use. Its address stays valid, since another thread may be in the middle of a record. */
void lt_ring_pause(void);

#endif
