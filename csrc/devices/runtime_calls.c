#include "devices/runtime_calls.h"

#include <errno.h>
#include <stdlib.h>

#include "core/blocks.h"
#include "devices/driver.h"
#include "devices/plugin_request.h"

/* Some of Kunlun's runtimes are said to answer in larger units. */
#define LEAST_CAPACITY (1u << 20)

int lt_current_device(const lt_binding *binding) {
    int index = 0, error = errno;
    if (binding->current_device &&
        (int)lt_driver_call(LT_DEVICE, binding->current_device, &(lt_arguments){{(uintptr_t)&index}}) != 0)
        index = 0;
    errno = error;
    return index;
}

static lt_account account_of(const lt_binding *binding) {
    if (binding->entry->resource == LT_PINNED)
        return LT_PINNED_ACCOUNT(LT_RESERVED);
    return LT_ACCOUNT(LT_DEVICE, LT_RESERVED, lt_device_kind(binding->entry->vendor->device),
                      lt_current_device(binding));
}

/* It reads a property of the device, which is allowed while a graph is being captured. */
static void read_capacity(const lt_binding *binding, lt_account account) {
    int error = errno;
    uintptr_t total = 0, device = LT_ACCOUNT_DEVICE_INDEX(account);
    lt_arguments plain = {{(uintptr_t)&total, device}}, as_attribute = {{(uintptr_t)&total, 5, device}};
    const lt_arguments *arguments = binding->entry->vendor->room_query == LT_ROOM_AS_ATTRIBUTE ? &as_attribute : &plain;
    if (binding->total && (int)lt_driver_call(LT_DEVICE, binding->total, arguments) == 0)
        lt_set_capacity(account, total >= LEAST_CAPACITY ? total : LT_UNKNOWN);
    errno = error;
}

static uint64_t read_free_bytes(const lt_binding *binding, lt_account account) {
    int error = errno;
    size_t free = 0, total = 0;
    lt_arguments plain = {{(uintptr_t)&free, (uintptr_t)&total}}, of_hbm = {{1, (uintptr_t)&free, (uintptr_t)&total}};
    const lt_arguments *arguments = binding->entry->vendor->room_query == LT_ROOM_OF_HBM ? &of_hbm : &plain;
    bool known = binding->room && (int)lt_driver_call(LT_DEVICE, binding->room, arguments) == 0 && total;
    if (!known && !lt_device_of(account)->capacity)
        read_capacity(binding, account);
    if (!lt_device_of(account)->capacity)
        lt_set_capacity(account, known ? total : LT_UNKNOWN);
    errno = error;
    return known ? free : LT_UNKNOWN;
}

static bool is_refusal(const lt_vendor *vendor, int status) {
    return abs(status) == vendor->out_of_memory || abs(status) == vendor->out_of_host_memory;
}

static uint64_t free_bytes_after_refusal(const lt_binding *binding, lt_account account) {
    bool on_device = LT_ACCOUNT_RESOURCE(account) == LT_DEVICE;
    bool may_ask = on_device && binding->entry->vendor->room_query != LT_ROOM_CLEARS_ERROR;
    return may_ask ? read_free_bytes(binding, account) : LT_UNKNOWN;
}

void lt_runtime_answered(const lt_binding *binding, lt_account account, int status, uintptr_t address, uint64_t size) {
    const lt_entry_point *entry = binding->entry;
    bool is_new = LT_ACCOUNT_RESOURCE(account) == LT_DEVICE && !lt_device_of(account)->capacity;
    if (status == 0 && entry->action == lt_allocate_in_stream) {
        if (is_new)
            read_capacity(binding, account);
        lt_driver_gave_in_stream(account, address, size);
    } else if (status == 0) {
        if (is_new)
            read_free_bytes(binding, account);
        lt_driver_gave(account, address, size);
    } else if (is_refusal(entry->vendor, status)) {
        lt_driver_refused(account, entry->name, size, free_bytes_after_refusal(binding, account));
    }
}

/* The layer above counts the memory, but a plugin that is refused may never return to say so. */
static uintptr_t allocate_beneath(const lt_binding *binding, const lt_arguments *arguments) {
    uintptr_t status = lt_call(binding->real, arguments);
    lt_plugin_request *request = lt_plugin_request_in_progress(binding->entry->resource);
    if (request && is_refusal(binding->entry->vendor, (int)status))
        lt_plugin_refused(request, binding->entry->name, free_bytes_after_refusal(binding, request->account));
    else if (request)
        request->faulted = (int)status != 0;
    return status;
}

static uintptr_t allocate(const lt_binding *binding, const lt_arguments *arguments, bool in_rows) {
    const uintptr_t *at = arguments->at;
    if (!lt_driver_counts(binding->entry->resource) || !at[0])
        return allocate_beneath(binding, arguments);
    lt_account account = account_of(binding);
    uintptr_t status = lt_driver_call(binding->entry->resource, binding->real, arguments);
    bool succeeded = (int)status == 0;
    uint64_t size = !in_rows ? at[1] : (succeeded ? *(const size_t *)at[1] : at[2]) * at[3];
    lt_runtime_answered(binding, account, (int)status, succeeded ? *(const uintptr_t *)at[0] : 0, size);
    return status;
}

uintptr_t lt_allocate(const lt_binding *binding, const lt_arguments *arguments) {
    return allocate(binding, arguments, false);
}

uintptr_t lt_allocate_in_stream(const lt_binding *binding, const lt_arguments *arguments) {
    return allocate(binding, arguments, false);
}

uintptr_t lt_allocate_rows(const lt_binding *binding, const lt_arguments *arguments) {
    return allocate(binding, arguments, true);
}

/* Kunlun's L3 is a small cache beside the device's memory. Libraries try it first, and expect to be refused. */
uintptr_t lt_allocate_unless_l3(const lt_binding *binding, const lt_arguments *arguments) {
    const int l3 = 1;
    if ((int)arguments->at[2] == l3)
        return lt_driver_call(LT_DEVICE, binding->real, arguments);
    return allocate(binding, arguments, false);
}

uintptr_t lt_register(const lt_binding *binding, const lt_arguments *arguments) {
    if (!lt_driver_counts(LT_PINNED))
        return lt_call(binding->real, arguments);
    uintptr_t status = lt_driver_call(LT_PINNED, binding->real, arguments);
    if ((int)status == 0)
        lt_driver_registered(arguments->at[0], arguments->at[1]);
    else
        lt_runtime_answered(binding, LT_PINNED_ACCOUNT(LT_RESERVED), (int)status, 0, arguments->at[1]);
    return status;
}

uintptr_t lt_free(const lt_binding *binding, const lt_arguments *arguments) {
    return lt_driver_release(binding->entry->resource, arguments->at[0], binding->real, arguments);
}
