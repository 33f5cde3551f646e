/* PyTorch's allocators: the caching one of each accelerator, and the CPU's where it does not use malloc. */
#include <stdlib.h>

#include "core/blocks.h"
#include "core/sampler.h"
#include "devices/pool.h"
#include "hooks/with_stack.h"
#include "linking/lookup.h"

#define ALLOC_CPU "_ZN3c109alloc_cpuEm"
#define FREE_CPU "_ZN3c108free_cpuEPv"
#define REPORT_USAGE(types) "_ZN3c1027reportMemoryUsageToProfilerEPvl" types "NS_6DeviceE"
#define REPORT_FAILURE(types) "_ZN3c1027reportOutOfMemoryToProfilerEl" types "NS_6DeviceE"

enum device_type { CPU = 0, CUDA = 1, HIP = 6, XPU = 12, DEVICE_TYPES = 32 };

typedef struct {
    int8_t type, index;
} device;

static lt_symbol alloc_cpu = {.name = ALLOC_CPU}, free_cpu = {.name = FREE_CPU};

static enum { UNTRIED, THROUGH_MALLOC, PAST_MALLOC } cpu_route;
static lt_account memos[DEVICE_TYPES];

/* Wheels for aarch64 link mimalloc statically. If the heap's hook sees a block, its countdown falls by the size. */
static LT_SLOW void find_cpu_route(lt_function allocate, void (*release)(uintptr_t)) {
    const size_t size = 4000, plenty = SIZE_MAX / 4;
    size_t countdown = lt_thread.countdown, seen = 0;
    for (int attempt = 0; attempt < 2; attempt++) { /* the first may set an allocator up */
        lt_thread.countdown = plenty;
        uintptr_t block = lt_call_guarded(&(lt_guard){.mutes = true}, allocate, &(lt_arguments){{size}});
        seen = plenty - lt_thread.countdown;
        release(block);
    }
    lt_thread.countdown = countdown;
    __atomic_store_n(&cpu_route, seen >= size ? THROUGH_MALLOC : PAST_MALLOC, __ATOMIC_RELAXED);
}

static __attribute__((noinline)) uintptr_t allocate_past_malloc(lt_function real, size_t size, uintptr_t caller) {
    lt_arguments arguments = {{size}};
    if (__atomic_load_n(&cpu_route, __ATOMIC_RELAXED) == UNTRIED)
        find_cpu_route(real, lt_required_definition(&free_cpu, caller));
    if (__atomic_load_n(&cpu_route, __ATOMIC_RELAXED) == THROUGH_MALLOC)
        return lt_call(real, &arguments);
    uintptr_t block = lt_call_guarded(&(lt_guard){.mutes = true}, real, &arguments);
    if (block && lt_sample_due(size))
        lt_sample((void *)block, size);
    return block;
}

LT_EXPORT uintptr_t on_alloc_cpu(size_t size) __asm__(ALLOC_CPU);
uintptr_t on_alloc_cpu(size_t size) {
    void *real = lt_required_definition(&alloc_cpu, LT_CALLER);
    if (LT_LIKELY(__atomic_load_n(&cpu_route, __ATOMIC_RELAXED) == THROUGH_MALLOC))
        return ((__typeof__(&on_alloc_cpu))real)(size);
    return allocate_past_malloc((lt_function)real, size, LT_CALLER);
}

LT_EXPORT void on_free_cpu(uintptr_t address) __asm__(FREE_CPU);
void on_free_cpu(uintptr_t address) {
    __typeof__(&on_free_cpu) real = lt_required_definition(&free_cpu, LT_CALLER);
    if (LT_UNLIKELY(__atomic_load_n(&cpu_route, __ATOMIC_RELAXED) == PAST_MALLOC))
        lt_block_remove(address, LT_HEAP_ACCOUNT, LT_MATCH_EXACT, NULL);
    real(address);
}

static bool is_accelerator(device where) {
    return where.type > CPU && where.type < DEVICE_TYPES && lt_active();
}

static lt_account account_of(device where, uintptr_t address, lt_account *memo) {
    const char *name = where.type == CUDA || where.type == HIP ? "gpu" : where.type == XPU ? "xpu" : "device";
    return lt_pool_account(memo, address, where.index < 0 ? 0 : where.index, name);
}

static void count_usage(uintptr_t address, int64_t change, device where) {
    if (!is_accelerator(where) || !address)
        return;
    lt_account account = account_of(where, address, &memos[where.type]);
    if (change > 0)
        lt_pool_gave("torch", account, address, change);
    else
        lt_pool_took_back(LT_ACCOUNT_RESOURCE(account), address);
}

static void count_failure(int64_t size, size_t live, size_t reserved, device where) {
    if (!is_accelerator(where))
        return;
    /* The pool has just tried the driver on this thread, unless a limit of its own stopped it. */
    lt_shortage shortage = lt_unmet;
    if (!shortage.call || shortage.pool || LT_ACCOUNT_RESOURCE(shortage.account) != LT_DEVICE) {
        lt_account memo = __atomic_load_n(&memos[where.type], __ATOMIC_RELAXED);
        shortage = (lt_shortage){.account = account_of(where, 0, &memo), .call = "malloc", .free = LT_UNKNOWN};
    }
    shortage.pool = "torch";
    shortage.requested = size;
    shortage.pool_cache = reserved > live ? reserved - live : 0;
    lt_note_shortage(&shortage);
}

#define HOOK_REPORTS(version, types)                                                                                   \
    LT_EXPORT void on_usage_##version(uintptr_t, int64_t, size_t, size_t, device) __asm__(REPORT_USAGE(types));        \
    LT_EXPORT void on_failure_##version(int64_t, size_t, size_t, device) __asm__(REPORT_FAILURE(types));               \
    void on_usage_##version(uintptr_t address, int64_t change, size_t live, size_t reserved, device where) {           \
        static lt_symbol symbol = {.name = REPORT_USAGE(types)};                                                       \
        __typeof__(&on_usage_##version) real = lt_required_definition(&symbol, LT_CALLER);                             \
        count_usage(address, change, where);                                                                           \
        real(address, change, live, reserved, where);                                                                  \
    }                                                                                                                  \
    void on_failure_##version(int64_t size, size_t live, size_t reserved, device where) {                              \
        static lt_symbol symbol = {.name = REPORT_FAILURE(types)};                                                     \
        __typeof__(&on_failure_##version) real = lt_required_definition(&symbol, LT_CALLER);                           \
        count_failure(size, live, reserved, where);                                                                    \
        real(size, live, reserved, where);                                                                             \
    }

HOOK_REPORTS(2_0, "mm")
HOOK_REPORTS(1_10, "ll") /* failures are reported from 1.13 */

/* Before 1.10 the CUDA allocator passes its record of a block, and not the block's address. */
typedef struct {
    uintptr_t device, stream, stream_uses[7], size, pool, address;
} cuda_block;

LT_EXPORT void on_usage_1_8(const cuda_block *block, int64_t change, device where) __asm__(REPORT_USAGE(""));
void on_usage_1_8(const cuda_block *block, int64_t change, device where) {
    static lt_symbol symbol = {.name = REPORT_USAGE("")};
    __typeof__(&on_usage_1_8) real = lt_required_definition(&symbol, LT_CALLER);
    if (where.type == CUDA && block && block->size == (uintptr_t)llabs(change))
        count_usage(block->address, change, where);
    real(block, change, where);
}
