#ifndef LT_START_H
#define LT_START_H

#include "core/shim.h"

/* What names the calling thread's latest fork, in the parent's ring and in the child's header. */
uint64_t lt_fork_marker(void);

void lt_exiting(int status);

#endif
