/* A call of a plugin's allocator. Few plugins return a failure: Ascend's calls exit, and Cambricon's throws. */
#ifndef LT_PLUGIN_REQUEST_H
#define LT_PLUGIN_REQUEST_H

#include "devices/guard.h"

typedef struct {
    lt_guard guard;
    lt_account account;
    const char *call;
    uint64_t size;
    bool refused; /* that has been noted */
    bool faulted; /* the runtime beneath failed for another reason than memory */
} lt_plugin_request;

/* Set `account`, `call` and `size`. A call that throws or exits counts as refused, unless it faulted. */
uintptr_t lt_plugin_call(lt_plugin_request *request, lt_function function, const lt_arguments *arguments);

/* This thread's, or NULL. */
lt_plugin_request *lt_plugin_request_in_progress(enum lt_resource resource);

/* Only the first for a request counts. */
void lt_plugin_refused(lt_plugin_request *request, const char *call, uint64_t free);

#endif
