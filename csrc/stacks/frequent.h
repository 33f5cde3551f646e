/* A cheaper stack for events that are recorded exactly and may come tens of thousands of times a second: a loader's
 * descriptors and mappings, a pool's small blocks, and the thread that Paddle starts for each copy to or from a custom
 * device. */
#ifndef LT_FREQUENT_H
#define LT_FREQUENT_H

#include "core/shim.h"

/* As lt_stack_capture for a thread's first few hundred calls in each second. The rest get the Python frames alone. */
uint64_t lt_stack_capture_frequent(void);

#endif
