#include "devices/plugin_request.h"

#include <stdlib.h>

#include "core/blocks.h"
#include "devices/driver.h"
#include "devices/pool.h"

void lt_plugin_refused(lt_plugin_request *request, const char *call, uint64_t free) {
    if (!request->refused)
        lt_driver_refused(request->account, call, request->size, free);
    request->refused = true;
}

/* The plugin is not asked what is free, since it might throw or exit again. */
static void never_returned(lt_guard *guard) {
    lt_plugin_request *request = (lt_plugin_request *)guard;
    lt_pool_request *above = lt_pool_request_in_progress();
    if (!request->faulted)
        lt_plugin_refused(request, request->call, LT_UNKNOWN);
    else if (above && !request->refused)
        above->shortage.account = LT_HEAP_ACCOUNT;
}

uintptr_t lt_plugin_call(lt_plugin_request *request, lt_function function, const lt_arguments *arguments) {
    request->guard =
        (lt_guard){.mutes = true, .resource = LT_ACCOUNT_RESOURCE(request->account), .thrown = never_returned};
    return lt_call_guarded(&request->guard, function, arguments);
}

lt_plugin_request *lt_plugin_request_in_progress(enum lt_resource resource) {
    lt_guard *guard = lt_innermost_guard;
    while (guard && (guard->thrown != never_returned || guard->resource != resource))
        guard = guard->outer;
    return (lt_plugin_request *)guard;
}

/* An exit handler would come too late: the framework's own run first, and may free memory or crash. */
LT_EXPORT void exit(int status) {
    if (lt_plugin_request_in_progress(LT_DEVICE) || lt_plugin_request_in_progress(LT_PINNED))
        lt_abandon_guards();
    LT_REAL(exit)(status);
    __builtin_unreachable();
}
