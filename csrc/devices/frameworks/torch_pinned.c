/* PyTorch's cache of pinned memory, which reports nothing. Newer versions register it as an allocator object, and that
 * gets a copy of its table of methods in which `allocate` is ours. Each block then gets a deleter that is ours too.
 *
 * The same cannot be done for a device's allocator: it knows its own blocks by their deleter. */
#include <string.h>

#include "devices/driver.h"
#include "devices/pool.h"
#include "linking/lookup.h"
#include "stacks/memory.h"

#define SET_HOST_ALLOCATOR "_ZN2at16setHostAllocatorEN3c1010DeviceTypeEPNS_13HostAllocatorEh"
#define EACH_CACHE(X) X(0) X(1) X(2) X(3)

enum { BEFORE_METHODS = 2, MOST_METHODS = 64, ALLOCATE = 2 }; /* two destructors come first */
enum { CONTEXT_WORDS = 10 };                                  /* a mutex and a size come before the address */

typedef void (*deleter)(const uintptr_t *context);

/* c10::DataPtr */
typedef struct {
    uintptr_t address;
    deleter release;
    const uintptr_t *context;
    int8_t device_type, device_index;
} data_pointer;

typedef struct {
    void **methods;
} allocator;

typedef struct {
    void *table[BEFORE_METHODS + MOST_METHODS];
    data_pointer (*allocate)(allocator *self, size_t size);
    deleter release, our_release;
    size_t address_at; /* the word of a context that has its block's address; set before `release` */
    bool was_tried;
} cache;

static cache caches[4];
static unsigned caches_used;

static void release(const cache *own, const uintptr_t *context) {
    lt_pool_took_back(LT_PINNED, context[own->address_at]);
    own->release(context);
}

#define DEFINE_RELEASE(n)                                                                                              \
    static void release_##n(const uintptr_t *context) {                                                                \
        release(&caches[n], context);                                                                                  \
    }
#define RELEASE_NAME(n) release_##n,
EACH_CACHE(DEFINE_RELEASE)
static const deleter releases[LT_COUNT(caches)] = {EACH_CACHE(RELEASE_NAME)};

/* The first block shows how a context leads to its address, or that this cache is of another kind. */
static void learn(cache *own, const data_pointer *block) {
    uintptr_t context = (uintptr_t)block->context;
    for (size_t word = 0; word < CONTEXT_WORDS && context != block->address; word++)
        if (lt_load(context + word * sizeof(uintptr_t)) == block->address) {
            own->address_at = word;
            __atomic_store_n(&own->release, block->release, __ATOMIC_RELEASE);
            return;
        }
}

static bool can_follow(cache *own, const data_pointer *block) {
    if (!block->address || !block->context)
        return false;
    if (!__atomic_test_and_set(&own->was_tried, __ATOMIC_RELAXED))
        learn(own, block);
    deleter known = __atomic_load_n(&own->release, __ATOMIC_ACQUIRE);
    return known && block->release == known && block->context[own->address_at] == block->address;
}

static cache *cache_of(const allocator *self) {
    return (cache *)(self->methods - BEFORE_METHODS);
}

/* (block out, allocator, size). A structure is not returned as an lt_function's result is. */
static uintptr_t call_allocate(LT_PARAMETERS) {
    (void)d, (void)e, (void)f;
    *(data_pointer *)a = cache_of((allocator *)b)->allocate((allocator *)b, c);
    return 0;
}

static data_pointer allocate(allocator *self, size_t size) {
    cache *own = cache_of(self);
    if (!lt_active())
        return own->allocate(self, size);
    data_pointer block;
    lt_pool_request request = {.shortage = {.call = "allocate", .pool = "torch", .requested = size}};
    lt_pool_call(&request, call_allocate, &(lt_arguments){{(uintptr_t)&block, (uintptr_t)self, size}});
    if (can_follow(own, &block)) {
        block.release = own->our_release;
        lt_pool_gave("torch", LT_PINNED_ACCOUNT(LT_LIVE), block.address, size);
    }
    return block;
}

static void follow(allocator *registered) {
    if (!registered || lt_in_shim(registered->methods[ALLOCATE]))
        return;
    unsigned number = __atomic_fetch_add(&caches_used, 1, __ATOMIC_RELAXED);
    if (number >= LT_COUNT(caches))
        return;
    cache *own = &caches[number];
    memcpy(own->table, registered->methods - BEFORE_METHODS, sizeof own->table);
    own->allocate = registered->methods[ALLOCATE];
    own->our_release = releases[number];
    own->table[BEFORE_METHODS + ALLOCATE] = (void *)allocate;
    __atomic_store_n(&registered->methods, own->table + BEFORE_METHODS, __ATOMIC_RELEASE);
}

LT_EXPORT void on_set_host_allocator(int8_t type, allocator *registered, uint8_t priority) __asm__(SET_HOST_ALLOCATOR);
void on_set_host_allocator(int8_t type, allocator *registered, uint8_t priority) {
    static lt_symbol symbol = {.name = SET_HOST_ALLOCATOR};
    __typeof__(&on_set_host_allocator) real = lt_required_definition(&symbol, LT_CALLER);
    if (lt_active())
        follow(registered);
    real(type, registered, priority);
}
