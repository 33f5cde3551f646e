/* Does for a shim that was opened in a running process what LD_PRELOAD does at the start of one: points each library's
 * references to a hooked function at the hook. The caller holds no lock of the loader or the allocator. */
#ifndef LT_REBIND_H
#define LT_REBIND_H

#include "core/shim.h"

/* Whether the shim was opened and not preloaded. If so, lt_next is from then on what the program is bound to. */
bool lt_notice_late_load(void);

/* `is_wanted` may leave some of the shim's exports out. */
void lt_bind_hooks(bool (*is_wanted)(const char *name));
void lt_unbind_hooks(void);

/* While the hooks are bound, does the same for the libraries that were opened since. */
void lt_bind_new_libraries(void);

/* The hook of this name if lt_bind_hooks has put it in use, else NULL. */
void *lt_bound_hook(const char *name);

#endif
