#ifndef LT_PYMALLOC_H
#define LT_PYMALLOC_H

#include "core/shim.h"

/* What Python's small-object allocator holds from the kernel. */
size_t lt_arena_bytes(void);

#endif
