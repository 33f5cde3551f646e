/* What a vendor's entry point does, by the shape of its arguments. Each returns the real status, 0 for success. */
#ifndef LT_RUNTIME_CALLS_H
#define LT_RUNTIME_CALLS_H

#include "devices/runtimes.h"

lt_action lt_allocate;           /* (address out, size, ...) */
lt_action lt_allocate_in_stream; /* the same, while a graph may be being captured */
lt_action lt_allocate_unless_l3; /* (address out, size, kind) */
lt_action lt_allocate_rows;      /* (address out, pitch out, width, height, ...) */
lt_action lt_register;           /* (address, size, ...) */
lt_action lt_free;               /* (address, ...) */

lt_action lt_look_up; /* cuda_lookup.c */

/* handles.c */
lt_action lt_create_handle, lt_create_cuda_handle, lt_create_ascend_handle;
lt_action lt_retain_handle, lt_release_handle, lt_map_handle, lt_unmap_handle, lt_unmap_handles;

/* Ask before the real call, whose error must stay the runtime's last. */
int lt_current_device(const lt_binding *binding);

/* Records what became of a request for `size` bytes. */
void lt_runtime_answered(const lt_binding *binding, lt_account account, int status, uintptr_t address, uint64_t size);

#endif
