/* The live level: the blocks that a framework's pool has handed out of its chunks. */
#ifndef LT_POOL_H
#define LT_POOL_H

#include "devices/guard.h"
#include "devices/shortage.h"

/* Returns the block's stack. */
uint64_t lt_pool_gave(const char *pool, lt_account account, uintptr_t address, uint64_t size);

/* Call before the block can be handed out again. An unknown address is ignored. */
void lt_pool_took_back(enum lt_resource resource, uintptr_t address);

/* A request to a pool, which may free idle chunks and ask the driver again before it gives up. */
typedef struct {
    lt_guard guard;
    lt_shortage shortage; /* set `account` to the pool's if it is known, and `call`, `pool` and `requested` */
} lt_pool_request;

/* A pool that throws has given up. */
uintptr_t lt_pool_call(lt_pool_request *request, lt_function function, const lt_arguments *arguments);
void lt_pool_gave_up(const lt_pool_request *request);

/* This thread's, or NULL. */
lt_pool_request *lt_pool_request_in_progress(void);

/* A framework may name a kind of device by a number alone. The chunk that its first block lies in gives the name.
 * `memo` starts as 0; `fallback` names the device where the driver's level is not seen; NULL is pinned. */
lt_account lt_pool_account(lt_account *memo, uintptr_t address, int index, const char *fallback);

#endif
