#include "devices/frameworks/custom_device.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>

#include "core/blocks.h"
#include "core/notes.h"
#include "devices/driver.h"
#include "devices/plugin_request.h"
#include "linking/lookup.h"

#define EACH_PLUGIN(X) X(0) X(1) X(2) X(3)

/* C_DeviceInterface has only ever grown at its end, behind the callbacks that are used here. */
enum { SMALLEST_TABLE = 432, LARGEST_TABLE = 4096, SMALLEST_PARAMETERS = 88, LARGEST_PARAMETERS = 256 };
enum { MEMORY_STATS = 416 / 8 };
enum { SUCCESS, WARNING };

enum memory { DEVICE_MEMORY, HOST_MEMORY, UNIFIED_MEMORY, MEMORIES };
static const struct {
    size_t slot; /* of the allocator; the deallocator follows */
    enum lt_resource resource;
    const char *call;
} memories[MEMORIES] = {
    {216 / 8, LT_DEVICE, "device_memory_allocate"},
    {240 / 8, LT_PINNED, "host_memory_allocate"},
    {256 / 8, LT_DEVICE, "unified_memory_allocate"},
};

typedef struct {
    size_t size;
    lt_function *table; /* its first word is its size */
    size_t major, minor, patch;
    const char *device_type;
} runtime_parameters;

typedef struct {
    lt_function init, allocate[MEMORIES], deallocate[MEMORIES], memory_stats;
    unsigned kind;
    char name[LT_DEVICE_NAME_BYTES];
} plugin;

typedef struct {
    lt_function init, allocate[MEMORIES], deallocate[MEMORIES];
} wrappers;

static plugin plugins[4];
static const char *last_name = "custom";

const char *lt_custom_device_name(void) {
    return last_name;
}

static uint64_t read_free_bytes(const plugin *self, lt_account account, uintptr_t device) {
    int error = errno;
    size_t total = 0, free = 0;
    lt_arguments arguments = {{device, (uintptr_t)&total, (uintptr_t)&free}};
    bool known = self->memory_stats && (int)lt_driver_call(LT_DEVICE, self->memory_stats, &arguments) == SUCCESS;
    if (!lt_device_of(account)->capacity)
        lt_set_capacity(account, known ? total : LT_UNKNOWN);
    errno = error;
    return known && total ? free : LT_UNKNOWN;
}

static uintptr_t allocate(const plugin *self, enum memory memory, const lt_arguments *arguments) {
    enum lt_resource resource = memories[memory].resource;
    if (!lt_driver_counts(resource))
        return lt_call(self->allocate[memory], arguments);
    const int *device = (const int *)arguments->at[0];
    const uintptr_t *address = (const uintptr_t *)arguments->at[1];
    size_t size = arguments->at[2];
    lt_account account = resource == LT_PINNED ? LT_PINNED_ACCOUNT(LT_RESERVED)
                                               : LT_ACCOUNT(LT_DEVICE, LT_RESERVED, self->kind, device ? *device : 0);
    lt_plugin_request request = {.account = account, .call = memories[memory].call, .size = size};
    uintptr_t status = lt_plugin_call(&request, self->allocate[memory], arguments);
    /* Plugins use their error codes loosely, so any failure is taken for want of memory. */
    bool failed = (unsigned)status > WARNING || (size && !*address);
    uint64_t free = LT_UNKNOWN;
    if (resource == LT_DEVICE && (failed || !lt_device_of(account)->capacity))
        free = read_free_bytes(self, account, arguments->at[0]);
    if (failed)
        lt_plugin_refused(&request, request.call, free);
    else
        lt_driver_gave(account, *address, size);
    return status;
}

static uintptr_t deallocate(const plugin *self, enum memory memory, const lt_arguments *arguments) {
    return lt_driver_release(memories[memory].resource, arguments->at[1], self->deallocate[memory], arguments);
}

/* Ask before InitPlugin: most plugins zero the table with its size, and one puts its own version in place of Paddle's.
 */
static bool is_known(const runtime_parameters *parameters) {
    if (parameters->size < SMALLEST_PARAMETERS || parameters->size > LARGEST_PARAMETERS || !parameters->table)
        return false;
    size_t table_size = *(const size_t *)parameters->table;
    return table_size >= SMALLEST_TABLE && table_size <= LARGEST_TABLE;
}

/* The name goes into JSON unescaped. */
static void copy_name(char *name, const char *type) {
    snprintf(name, LT_DEVICE_NAME_BYTES, "%s", *type ? type : "custom");
    for (; *name; name++)
        if (!isascii(*name) || !(isalnum(*name) || *name == '-' || *name == '.'))
            *name = '_';
}

static uintptr_t init(plugin *self, const wrappers *hooks, const lt_arguments *arguments) {
    const runtime_parameters *parameters = (const runtime_parameters *)arguments->at[0];
    bool known = is_known(parameters);
    uintptr_t result = lt_call_guarded(&(lt_guard){.mutes = true}, self->init, arguments);
    if (!known || !parameters->device_type) {
        lt_notice("unknown plugin", "A Paddle custom device has a callback table of an unknown size, so it "
                                    "was left alone. What it reserves is seen only if it uses a known runtime.");
        return result;
    }
    copy_name(self->name, parameters->device_type);
    self->kind = lt_device_kind(last_name = self->name);
    self->memory_stats = parameters->table[MEMORY_STATS];
    for (enum memory memory = 0; memory < MEMORIES; memory++) {
        lt_function *pair = &parameters->table[memories[memory].slot];
        if (!pair[0] || !pair[1] || lt_in_shim((void *)pair[0]))
            continue;
        self->allocate[memory] = pair[0], pair[0] = hooks->allocate[memory];
        self->deallocate[memory] = pair[1], pair[1] = hooks->deallocate[memory];
    }
    return result;
}

/* A callback is not told which plugin it belongs to, so each plugin gets functions of its own. */
#define WRAPPER(action, n, memory)                                                                                     \
    static uintptr_t action##_##n##_##memory(LT_PARAMETERS) {                                                          \
        return action(&plugins[n], memory, LT_ARGUMENTS);                                                              \
    }
#define THREE(X, action, n) X(action, n, DEVICE_MEMORY) X(action, n, HOST_MEMORY) X(action, n, UNIFIED_MEMORY)
#define WRAPPER_NAME(action, n, memory) action##_##n##_##memory,
#define DEFINE_WRAPPERS(n)                                                                                             \
    static uintptr_t init_##n(LT_PARAMETERS) {                                                                         \
        return init(&plugins[n], &all_wrappers[n], LT_ARGUMENTS);                                                      \
    }                                                                                                                  \
    THREE(WRAPPER, allocate, n) THREE(WRAPPER, deallocate, n)
#define LIST_WRAPPERS(n) {init_##n, {THREE(WRAPPER_NAME, allocate, n)}, {THREE(WRAPPER_NAME, deallocate, n)}},

static const wrappers all_wrappers[LT_COUNT(plugins)];
EACH_PLUGIN(DEFINE_WRAPPERS)
static const wrappers all_wrappers[LT_COUNT(plugins)] = {EACH_PLUGIN(LIST_WRAPPERS)};

void *lt_wrap_plugin(void *init_plugin) {
    for (size_t i = 0; i < LT_COUNT(plugins); i++) {
        lt_function owner = NULL;
        if (__atomic_compare_exchange_n(&plugins[i].init, &owner, (lt_function)init_plugin, false, __ATOMIC_ACQ_REL,
                                        __ATOMIC_ACQUIRE) ||
            owner == (lt_function)init_plugin)
            return (void *)all_wrappers[i].init;
    }
    lt_notice("unknown plugin", "More than four Paddle custom devices were loaded. The later ones were left alone.");
    return init_plugin;
}
