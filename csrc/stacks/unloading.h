/* After a dlclose, other code may be loaded at addresses whose rules are in the cache. */
#ifndef LT_UNLOADING_H
#define LT_UNLOADING_H

#include <stdint.h>

#pragma GCC visibility push(hidden)

void lt_unload_begins(void);
void lt_unload_ends(void);

/* The C library's dlclose. */
int lt_real_dlclose(void *handle);

#pragma GCC visibility pop

#endif
