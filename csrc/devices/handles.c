/* Virtual memory, as CUDA, HIP and Ascend have it: physical memory is made under a handle, and then mapped. */
#include "core/blocks.h"
#include "core/notes.h"
#include "devices/driver.h"
#include "devices/runtime_calls.h"

/* Such memory has no address, so its block is keyed by its handle. It lives until every copy of the handle
 * is released and every mapping of it is gone, and many programs release the handle as soon as it is mapped. */
typedef struct {
    uintptr_t handle;  /* 0 in an unused slot */
    uintptr_t address; /* of a mapping, or HELD for a copy of the handle; written last, and 0 until then */
} reference;

enum { HELD = 1, MOST_REFERENCES = 1 << 17 };
static reference references[MOST_REFERENCES];
static size_t slots_used;

enum { ON_A_DEVICE = 1 }; /* a kind of location */

static void add_reference(uintptr_t handle, uintptr_t address) {
    for (size_t i = 0; i < MOST_REFERENCES; i++) {
        uintptr_t unused = 0;
        if (__atomic_load_n(&references[i].handle, __ATOMIC_RELAXED) ||
            !__atomic_compare_exchange_n(&references[i].handle, &unused, handle, false, __ATOMIC_SEQ_CST,
                                         __ATOMIC_RELAXED))
            continue;
        size_t used = __atomic_load_n(&slots_used, __ATOMIC_SEQ_CST);
        while (used <= i &&
               !__atomic_compare_exchange_n(&slots_used, &used, i + 1, true, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
            continue;
        __atomic_store_n(&references[i].address, address, __ATOMIC_SEQ_CST);
        return;
    }
    lt_notice("table full", "The job has too many memory handles, so some of its device memory is not shown.");
}

static bool is_referenced(uintptr_t handle) {
    for (size_t i = 0; i < __atomic_load_n(&slots_used, __ATOMIC_SEQ_CST); i++)
        if (__atomic_load_n(&references[i].handle, __ATOMIC_SEQ_CST) == handle)
            return true;
    return false;
}

/* Takes the reference out of its slot, and with the last one the block. False if another thread was first. */
static bool drop_reference(reference *slot, uintptr_t address, lt_block *removed) {
    if (!__atomic_compare_exchange_n(&slot->address, &address, 0, false, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))
        return false;
    uintptr_t handle = __atomic_exchange_n(&slot->handle, 0, __ATOMIC_SEQ_CST);
    if (!is_referenced(handle) &&
        !lt_block_remove(handle, LT_ACCOUNT(LT_DEVICE, LT_RESERVED, 0, 0), LT_MATCH_ANY_DEVICE, removed))
        lt_block_remove(handle, LT_PINNED_ACCOUNT(LT_RESERVED), LT_MATCH_EXACT, removed);
    return true;
}

/* (handle out, size, properties, flags) */
static uintptr_t create(const lt_binding *binding, const lt_arguments *arguments, int location, int device) {
    enum lt_resource resource = location == ON_A_DEVICE ? LT_DEVICE : LT_PINNED;
    if (!lt_driver_counts(resource))
        return lt_call(binding->real, arguments);
    lt_account account = LT_PINNED_ACCOUNT(LT_RESERVED);
    if (resource == LT_DEVICE)
        account = LT_ACCOUNT(LT_DEVICE, LT_RESERVED, lt_device_kind(binding->entry->vendor->device), device);
    uintptr_t status = lt_driver_call(resource, binding->real, arguments);
    uintptr_t handle = (int)status == 0 ? *(const uintptr_t *)arguments->at[0] : 0;
    if (handle)
        add_reference(handle, HELD);
    lt_runtime_answered(binding, account, (int)status, handle, arguments->at[1]);
    return status;
}

uintptr_t lt_create_cuda_handle(const lt_binding *binding, const lt_arguments *arguments) {
    const struct {
        int type, handle_types, location, device;
    } *wanted = (const void *)arguments->at[2];
    return wanted ? create(binding, arguments, wanted->location, wanted->device) : lt_call(binding->real, arguments);
}

uintptr_t lt_create_ascend_handle(const lt_binding *binding, const lt_arguments *arguments) {
    const struct {
        int handle_type, type, attribute, device, location;
    } *wanted = (const void *)arguments->at[2];
    return wanted ? create(binding, arguments, wanted->location, wanted->device) : lt_call(binding->real, arguments);
}

/* HIP 5.2 orders its properties unlike CUDA, and nothing in a call tells the version. */
uintptr_t lt_create_handle(const lt_binding *binding, const lt_arguments *arguments) {
    return create(binding, arguments, ON_A_DEVICE, lt_current_device(binding));
}

/* (handle out, address) */
uintptr_t lt_retain_handle(const lt_binding *binding, const lt_arguments *arguments) {
    uintptr_t status = lt_call(binding->real, arguments);
    if ((int)status == 0 && is_referenced(*(const uintptr_t *)arguments->at[0]))
        add_reference(*(const uintptr_t *)arguments->at[0], HELD);
    return status;
}

/* (address, size, offset, handle, flags) */
uintptr_t lt_map_handle(const lt_binding *binding, const lt_arguments *arguments) {
    uintptr_t status = lt_driver_call(LT_DEVICE, binding->real, arguments);
    if ((int)status == 0 && is_referenced(arguments->at[3]))
        add_reference(arguments->at[3], arguments->at[0]);
    return status;
}

/* (handle) */
uintptr_t lt_release_handle(const lt_binding *binding, const lt_arguments *arguments) {
    uintptr_t handle = arguments->at[0];
    lt_block removed = {0};
    bool dropped = false;
    for (size_t i = 0; handle && !dropped && i < __atomic_load_n(&slots_used, __ATOMIC_SEQ_CST); i++)
        if (__atomic_load_n(&references[i].handle, __ATOMIC_SEQ_CST) == handle)
            dropped = drop_reference(&references[i], HELD, &removed);
    uintptr_t status = lt_call(binding->real, arguments);
    if ((int)status != 0 && dropped)
        add_reference(handle, HELD);
    if ((int)status != 0 && removed.size)
        lt_block_restore(handle, &removed);
    return status;
}

/* If the call fails, the memory is shown as freed too early, which is never mistaken for a leak. */
static uintptr_t unmap(const lt_binding *binding, const lt_arguments *arguments, size_t size) {
    for (size_t i = 0; i < __atomic_load_n(&slots_used, __ATOMIC_SEQ_CST); i++) {
        uintptr_t address = __atomic_load_n(&references[i].address, __ATOMIC_SEQ_CST);
        if (address > HELD && address - arguments->at[0] < size)
            drop_reference(&references[i], address, NULL);
    }
    return lt_call(binding->real, arguments);
}

/* (address, size) */
uintptr_t lt_unmap_handles(const lt_binding *binding, const lt_arguments *arguments) {
    return unmap(binding, arguments, arguments->at[1]);
}

/* (address) */
uintptr_t lt_unmap_handle(const lt_binding *binding, const lt_arguments *arguments) {
    return unmap(binding, arguments, 1);
}
