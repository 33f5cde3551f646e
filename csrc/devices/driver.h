/* The reserved level: what a driver, a vendor's runtime or a plugin has handed out. */
#ifndef LT_DRIVER_H
#define LT_DRIVER_H

#include "devices/guard.h"
#include "devices/shortage.h"

#define LT_PINNED_ACCOUNT(level) LT_ACCOUNT(LT_PINNED, level, 0, 0)

/* False inside a call that is being counted already: a plugin calls a runtime, which calls a driver. */
bool lt_driver_counts(enum lt_resource resource);

/* Makes the real call, so that no lower layer counts the same memory. */
uintptr_t lt_driver_call(enum lt_resource resource, lt_function function, const lt_arguments *arguments);

void lt_driver_gave(lt_account account, uintptr_t address, uint64_t size);

/* A stream-ordered block comes from the driver's own pool. It is live too where that pool is PyTorch's. */
void lt_driver_gave_in_stream(lt_account account, uintptr_t address, uint64_t size);

/* As lt_driver_gave, for memory that was heap or a mapping until it was pinned. */
void lt_driver_registered(uintptr_t address, uint64_t size);

/* `free` is what the driver says is left, or LT_UNKNOWN. */
void lt_driver_refused(lt_account account, const char *call, uint64_t size, uint64_t free);

/* Forgets the chunk at `address` and makes the real call, whose status is 0 for success. */
uintptr_t lt_driver_release(enum lt_resource resource, uintptr_t address, lt_function function,
                            const lt_arguments *arguments);

#endif
