/* Paddle's pools, for every place but the CPU, whose blocks come straight from malloc.
 *
 * Two layers are hooked, since neither is enough. RecordMemEvent fires for every kind of pool, but not for a custom
 * device before 3.0, and never for a failure. The two common pools see both. A block counts at the first to see it. */
#include "core/blocks.h"
#include "devices/driver.h"
#include "devices/frameworks/custom_device.h"
#include "devices/pool.h"
#include "linking/lookup.h"

#define RECORD_EVENT "_ZN6paddle8platform14RecordMemEventC1EPKvRKN3phi5PlaceEmNS4_18TracerMemEventTypeE"
#define ALLOCATE(pool) "_ZN6paddle6memory10allocation" pool "12AllocateImplEm"
#define FREE(pool) "_ZN6paddle6memory10allocation" pool "8FreeImplEPN3phi10AllocationE"
#define AUTO_GROWTH "26AutoGrowthBestFitAllocator"
#define NAIVE "21NaiveBestFitAllocator"

enum place_type { CPU = 1, GPU, GPU_PINNED, XPU, NPU_OR_XPU_PINNED, NPU_PINNED, IPU, MLU, CUSTOM };
enum event { ALLOCATED, FREED };

typedef struct {
    int8_t device, type;
    size_t custom_type;
} place;

typedef struct {
    void *methods;
    uintptr_t address;
    size_t size;
    void *deleter;
    union {
        place place;
        struct {
            uint64_t id; /* since 3.3; 0 until an outer layer sets it */
            place place;
        } with_id;
    };
} allocation;

typedef struct {
    lt_symbol allocate, free;
    void *checked; /* the last definition of `allocate` that was found to have `free` beside it */
    void *foreign; /* the last that was not */
} pool_class;

static lt_symbol record_event = {.name = RECORD_EVENT};
static pool_class auto_growth = {.allocate.name = ALLOCATE(AUTO_GROWTH), .free.name = FREE(AUTO_GROWTH)};
static pool_class naive = {.allocate.name = ALLOCATE(NAIVE), .free.name = FREE(NAIVE)};

static LT_THREAD_LOCAL uintptr_t just_counted; /* by a pool's hook; its event follows at once */

/* Which account each pool served last, for a failure that never reaches the driver: its address, then the account. */
static uint64_t served[64];

static uint64_t *served_by(uintptr_t pool) {
    return &served[lt_mix(0, pool) >> 58];
}

static lt_account account_of(const place *where, uintptr_t address) {
    static lt_account memos[CUSTOM + 8];
    static const char *const names[CUSTOM] = {[GPU] = "gpu", [XPU] = "xpu", [IPU] = "ipu", [MLU] = "mlu"};
    if (where->type == CUSTOM)
        return lt_pool_account(&memos[CUSTOM + where->custom_type % 8], address, where->device,
                               lt_custom_device_name());
    if (where->type > CPU && where->type < CUSTOM)
        return lt_pool_account(&memos[where->type], address, where->device, names[where->type]);
    return LT_HEAP_ACCOUNT;
}

static void forget(uintptr_t address) {
    lt_pool_took_back(LT_DEVICE, address);
    if (lt_device_of(LT_PINNED_ACCOUNT(LT_LIVE))->pool)
        lt_pool_took_back(LT_PINNED, address);
}

static __attribute__((noinline)) void count_event(uintptr_t address, const place *where, size_t size, int event) {
    if (!address || !lt_active())
        return;
    if (event == FREED) {
        forget(address);
    } else if (event == ALLOCATED && address != just_counted) {
        lt_account account = account_of(where, address);
        if (account != LT_HEAP_ACCOUNT)
            lt_pool_gave("paddle", account, address, size);
    }
    just_counted = 0;
}

LT_EXPORT void on_event(void *self, uintptr_t address, const place *where, size_t size,
                        int event) __asm__(RECORD_EVENT);
void on_event(void *self, uintptr_t address, const place *where, size_t size, int event) {
    __typeof__(&on_event) real = lt_required_definition(&record_event, LT_CALLER);
    if (where->type != CPU)
        count_event(address, where, size, event);
    real(self, address, where, size, event);
}

/* Paddle 2.2 and older export the same name for allocation, with another layout and a free that is not hooked. */
static bool is_known(pool_class *class, void *allocate) {
    if (LT_LIKELY(allocate == __atomic_load_n(&class->checked, __ATOMIC_RELAXED)))
        return true;
    if (allocate == __atomic_load_n(&class->foreign, __ATOMIC_RELAXED))
        return false;
    bool known = lt_definition_beside(class->free.name, (uintptr_t)allocate);
    __atomic_store_n(known ? &class->checked : &class->foreign, allocate, __ATOMIC_RELAXED);
    return known;
}

static allocation *allocate(pool_class *class, uintptr_t caller, uintptr_t pool, size_t size) {
    lt_function real = (lt_function)lt_required_definition(&class->allocate, caller);
    lt_arguments arguments = {{pool, size}};
    if (!lt_active() || !is_known(class, (void *)real))
        return (allocation *)lt_call(real, &arguments);

    uint64_t last = __atomic_load_n(served_by(pool), __ATOMIC_RELAXED);
    lt_account account = last >> 16 == pool ? (lt_account)last : LT_HEAP_ACCOUNT;
    lt_pool_request request = {
        .shortage = {.account = account, .call = "AllocateImpl", .pool = "paddle", .requested = size}};
    allocation *block = (allocation *)lt_pool_call(&request, real, &arguments);
    if (!block)
        return block;
    const place *where = block->with_id.id ? &block->place : &block->with_id.place;
    if (!block->address) { /* how the pinned pool fails; the caller then writes to it */
        if (where->type == GPU_PINNED)
            request.shortage.account = LT_PINNED_ACCOUNT(LT_LIVE);
        if (size)
            lt_pool_gave_up(&request);
        return block;
    }
    account = account_of(where, block->address);
    if (account != LT_HEAP_ACCOUNT) {
        __atomic_store_n(served_by(pool), pool << 16 | account, __ATOMIC_RELAXED);
        lt_pool_gave("paddle", account, just_counted = block->address, block->size);
    }
    return block;
}

static void release(pool_class *class, uintptr_t caller, void *pool, allocation *block) {
    void (*real)(void *, allocation *) = lt_required_definition(&class->free, caller);
    forget(block->address);
    just_counted = 0;
    real(pool, block);
}

#define HOOK_POOL(class, name)                                                                                         \
    LT_EXPORT allocation *class##_allocate(uintptr_t pool, size_t size) __asm__(ALLOCATE(name));                       \
    LT_EXPORT void class##_free(void *pool, allocation *block) __asm__(FREE(name));                                    \
    allocation *class##_allocate(uintptr_t pool, size_t size) {                                                        \
        return allocate(&class, LT_CALLER, pool, size);                                                                \
    }                                                                                                                  \
    void class##_free(void *pool, allocation *block) {                                                                 \
        release(&class, LT_CALLER, pool, block);                                                                       \
    }

HOOK_POOL(auto_growth, AUTO_GROWTH)
HOOK_POOL(naive, NAIVE)
