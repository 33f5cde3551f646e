#include "devices/runtimes.h"

#include <string.h>

#include "core/notes.h"
#include "devices/runtime_calls.h"
#include "devices/vendors.h"
#include "linking/lookup.h"

#define DEFINE_VENDOR(name, ...) static const lt_vendor name = {__VA_ARGS__};
LT_VENDORS(DEFINE_VENDOR)

#define NUMBER(name, ...) ENTRY_##name,
#define ROW(name, vendor, action, resource) {#name, &vendor, action, resource},
enum { LT_ENTRY_POINTS(NUMBER) ENTRY_POINTS };
static const lt_entry_point entry_points[] = {LT_ENTRY_POINTS(ROW)};

static lt_binding bindings[128];
static unsigned claimed;

const lt_entry_point *lt_entry_point_named(const char *name) {
    for (const lt_entry_point *entry = entry_points; entry < entry_points + ENTRY_POINTS; entry++)
        if (entry->name[0] == name[0] && !strcmp(entry->name, name))
            return entry;
    return NULL;
}

static lt_function helper(const char *name, void *real) {
    void *found = name ? lt_definition_beside(name, (uintptr_t)real) : NULL;
    return (lt_function)(found || !name ? found : lt_next(name));
}

static lt_binding *binding_of(const lt_entry_point *entry, void *real) {
    for (lt_binding *known = bindings; known < bindings + LT_COUNT(bindings); known++)
        if (__atomic_load_n(&known->entry, __ATOMIC_ACQUIRE) == entry && known->real == (lt_function)real)
            return known;
    if (__atomic_load_n(&claimed, __ATOMIC_RELAXED) > LT_COUNT(bindings))
        return NULL;
    unsigned slot = __atomic_fetch_add(&claimed, 1, __ATOMIC_RELAXED);
    if (slot >= LT_COUNT(bindings)) {
        lt_notice("table full", "Too many copies of device runtimes were loaded. The later ones were left alone.");
        return NULL;
    }
    lt_binding *binding = &bindings[slot];
    binding->real = (lt_function)real;
    binding->current_device = helper(entry->vendor->current_device, real);
    binding->room = helper(entry->vendor->room, real);
    binding->total = helper(entry->vendor->total, real);
    __atomic_store_n(&binding->entry, entry, __ATOMIC_RELEASE);
    return binding;
}

/* For a job that links the runtime. */
static uintptr_t linked_call(const lt_entry_point *entry, void *real, const lt_arguments *arguments) {
    if (!real)
        return entry->vendor->no_device;
    const lt_binding *binding = binding_of(entry, real);
    return binding ? entry->action(binding, arguments) : lt_call((lt_function)real, arguments);
}

#define EXPORT(function, ...)                                                                                          \
    LT_EXPORT uintptr_t function(LT_PARAMETERS) {                                                                      \
        static lt_symbol symbol = {.name = #function};                                                                 \
        return linked_call(&entry_points[ENTRY_##function], lt_definition(&symbol, LT_CALLER), LT_ARGUMENTS);          \
    }
LT_ENTRY_POINTS(EXPORT)

/* For a job that looks addresses up: one function for each binding, numbered in octal. */
#define EIGHT(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define SIXTY_FOUR(X, n)                                                                                               \
    EIGHT(X, n##0)                                                                                                     \
    EIGHT(X, n##1) EIGHT(X, n##2) EIGHT(X, n##3) EIGHT(X, n##4) EIGHT(X, n##5) EIGHT(X, n##6) EIGHT(X, n##7)
#define EACH_BINDING(X) SIXTY_FOUR(X, 00) SIXTY_FOUR(X, 01)
#define THUNK(n)                                                                                                       \
    static uintptr_t thunk_##n(LT_PARAMETERS) {                                                                        \
        return bindings[n].entry->action(&bindings[n], LT_ARGUMENTS);                                                  \
    }
#define THUNK_NAME(n) thunk_##n,
EACH_BINDING(THUNK)
static const lt_function thunks[LT_COUNT(bindings)] = {EACH_BINDING(THUNK_NAME)};

void *lt_wrap_entry_point(const lt_entry_point *entry, void *real) {
    const lt_binding *binding = real && !lt_in_shim(real) ? binding_of(entry, real) : NULL;
    return binding ? (void *)thunks[binding - bindings] : real;
}
