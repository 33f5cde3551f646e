/* The CUDA runtime asks the driver for each of its functions by name. */
#include <stdio.h>

#include "devices/runtime_calls.h"

/* Before this version, sizes and device addresses had 32 bits. */
#define FIRST_64_BIT_VERSION 3020

/* (name, address out, version, flags[, status out]). The name has no suffix, since the version chooses among them. */
uintptr_t lt_look_up(const lt_binding *binding, const lt_arguments *arguments) {
    uintptr_t status = lt_call(binding->real, arguments);
    const char *name = (const char *)arguments->at[0];
    void **address = (void **)arguments->at[1];
    if ((int)status != 0 || !name || !address)
        return status;
    const lt_entry_point *entry = lt_entry_point_named(name);
    if (!entry && (int)arguments->at[2] >= FIRST_64_BIT_VERSION) {
        char second_version[64];
        snprintf(second_version, sizeof second_version, "%s_v2", name);
        entry = lt_entry_point_named(second_version);
    }
    if (entry)
        *address = lt_wrap_entry_point(entry, *address);
    return status;
}
