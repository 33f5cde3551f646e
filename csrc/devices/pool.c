#include "devices/pool.h"

#include "agent/agent.h"
#include "core/blocks.h"
#include "devices/occupancy.h"
#include "stacks/frequent.h"
#include "stacks/stacks.h"

/* The work on a block of this size dwarfs a full stack. */
#define LARGE_BLOCK (1u << 20)

uint64_t lt_pool_gave(const char *pool, lt_account account, uintptr_t address, uint64_t size) {
    if (!address || !size || !lt_active())
        return 0;
    lt_device_of(account)->pool = pool;
    uint64_t stack = size < LARGE_BLOCK ? lt_stack_capture_frequent() : lt_stack_capture();
    lt_block_add(address, size, account, stack);
    lt_agent_poke();
    lt_request_met(account, size);
    return stack;
}

void lt_pool_took_back(enum lt_resource resource, uintptr_t address) {
    lt_block_remove(address, LT_ACCOUNT(resource, LT_LIVE, 0, 0), LT_MATCH_ANY_DEVICE, NULL);
}

void lt_pool_gave_up(const lt_pool_request *request) {
    if (LT_ACCOUNT_RESOURCE(request->shortage.account) != LT_HEAP)
        lt_note_shortage(&request->shortage);
}

static void gave_up(lt_guard *guard) {
    lt_pool_gave_up((lt_pool_request *)guard);
}

uintptr_t lt_pool_call(lt_pool_request *request, lt_function function, const lt_arguments *arguments) {
    request->guard.thrown = gave_up;
    request->shortage.free = request->shortage.pool_cache = LT_UNKNOWN;
    return lt_call_guarded(&request->guard, function, arguments);
}

lt_pool_request *lt_pool_request_in_progress(void) {
    lt_guard *guard = lt_innermost_guard;
    while (guard && guard->thrown != gave_up)
        guard = guard->outer;
    return (lt_pool_request *)guard;
}

lt_account lt_pool_account(lt_account *memo, uintptr_t address, int index, const char *fallback) {
    lt_account known = __atomic_load_n(memo, __ATOMIC_RELAXED);
    if (LT_UNLIKELY(!known)) {
        if (!lt_chunk_holding(address, &known))
            known = fallback ? LT_ACCOUNT(LT_DEVICE, LT_LIVE, lt_device_kind(fallback), 0)
                             : LT_ACCOUNT(LT_PINNED, LT_LIVE, 0, 0);
        __atomic_store_n(memo, known, __ATOMIC_RELAXED);
    }
    unsigned kind = LT_ACCOUNT_DEVICE_KIND(known);
    return LT_ACCOUNT(LT_ACCOUNT_RESOURCE(known), LT_LIVE, kind, kind ? index : 0);
}
