#include "devices/driver.h"

#include <stdlib.h>
#include <string.h>

#include "core/blocks.h"
#include "core/ring.h"
#include "devices/occupancy.h"
#include "devices/pool.h"
#include "stacks/stacks.h"

static bool has_live_blocks; /* of the driver's own pool */

bool lt_driver_counts(enum lt_resource resource) {
    for (const lt_guard *guard = lt_innermost_guard; guard; guard = guard->outer)
        if (guard->resource == resource)
            return false;
    return lt_active();
}

uintptr_t lt_driver_call(enum lt_resource resource, lt_function function, const lt_arguments *arguments) {
    return lt_call_guarded(&(lt_guard){.mutes = true, .resource = resource}, function, arguments);
}

void lt_driver_gave(lt_account account, uintptr_t address, uint64_t size) {
    if (!address || !size)
        return;
    lt_device_of(account)->driven = true;
    lt_mark_chunk(address, lt_pool_request_in_progress());
    lt_block_add(address, size, account, lt_stack_capture());
    lt_request_met(account, size);
}

/* PyTorch's backend can only be chosen here. In another job, a few such blocks would hide a pool that is unknown. */
static bool serves_tensors(void) {
    static enum { UNASKED, NO, YES } known;
    static const char *const names[] = {"PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_HIP_ALLOC_CONF"};
    if (LT_UNLIKELY(__atomic_load_n(&known, __ATOMIC_RELAXED) == UNASKED)) {
        bool chosen = false;
        for (size_t i = 0; i < LT_COUNT(names); i++)
            chosen |= strstr(getenv(names[i]) ?: "", "MallocAsync") != NULL;
        __atomic_store_n(&known, chosen ? YES : NO, __ATOMIC_RELAXED);
    }
    return __atomic_load_n(&known, __ATOMIC_RELAXED) == YES;
}

void lt_driver_gave_in_stream(lt_account account, uintptr_t address, uint64_t size) {
    const char *pool = lt_device_of(account)->pool;
    if (!address || !size || (pool && pool != lt_drivers_pool) || !serves_tensors())
        return lt_driver_gave(account, address, size);
    lt_device_of(account)->driven = true;
    __atomic_store_n(&has_live_blocks, true, __ATOMIC_RELAXED);
    lt_block_add(address, size, account, lt_pool_gave(lt_drivers_pool, lt_at_level(account, LT_LIVE), address, size));
}

typedef struct {
    uintptr_t start, end;
} range;

static void forget_if_mostly_within(uintptr_t address, const lt_block *block, void *context) {
    const range *pinned = context;
    uintptr_t start = address > pinned->start ? address : pinned->start;
    uintptr_t end = address + block->size < pinned->end ? address + block->size : pinned->end;
    if (block->account == LT_HEAP_ACCOUNT && end > start && end - start > block->size / 2)
        lt_block_remove(address, LT_HEAP_ACCOUNT, LT_MATCH_EXACT, NULL);
}

void lt_driver_registered(uintptr_t address, uint64_t size) {
    lt_account holder;
    if (lt_chunk_holding(address, &holder) && holder == LT_PINNED_ACCOUNT(LT_RESERVED))
        return; /* torch_npu registers what it has just allocated as pinned */
    /* Callers round to pages, so the heap's block seldom starts at the same address. */
    lt_blocks_each(forget_if_mostly_within, &(range){address, address + size});
    lt_mapping no_longer_mapping = {.address = address, .size = size, .kind = LT_MAP_ANONYMOUS};
    LT_WRITE(LT_UNMAP, no_longer_mapping);
    lt_driver_gave(LT_PINNED_ACCOUNT(LT_RESERVED), address, size);
}

void lt_driver_refused(lt_account account, const char *call, uint64_t size, uint64_t free) {
    lt_pool_request *request = lt_pool_request_in_progress();
    lt_shortage alone = {.requested = size, .pool_cache = LT_UNKNOWN};
    lt_shortage *shortage = request ? &request->shortage : &alone;
    shortage->account = account;
    shortage->call = call;
    shortage->free = free;
    shortage->refused = true;
    lt_device_of(account)->driven = true;
    alone = *shortage;
    alone.pool = NULL; /* it has not given up yet */
    lt_note_shortage(&alone);
}

uintptr_t lt_driver_release(enum lt_resource resource, uintptr_t address, lt_function function,
                            const lt_arguments *arguments) {
    /* Some runtimes let the call for device memory free pinned memory too. */
    lt_block block, live;
    bool known = lt_block_remove(address, LT_ACCOUNT(resource, LT_RESERVED, 0, 0), LT_MATCH_ANY_DEVICE, &block) ||
                 (resource == LT_DEVICE && lt_driver_counts(LT_DEVICE) &&
                  lt_block_remove(address, LT_PINNED_ACCOUNT(LT_RESERVED), LT_MATCH_EXACT, &block));
    bool was_live = known && __atomic_load_n(&has_live_blocks, __ATOMIC_RELAXED) &&
                    lt_block_remove(address, lt_at_level(block.account, LT_LIVE), LT_MATCH_EXACT, &live);
    uintptr_t status = lt_driver_call(resource, function, arguments);
    if (was_live && (int)status != 0)
        lt_block_restore(address, &live);
    if (known && (int)status != 0)
        lt_block_restore(address, &block);
    else if (known)
        lt_mark_chunk(address, false);
    return status;
}
