/* Starts the shim: from its constructor if it was preloaded, or in a running process that is attached to. */
#ifndef LT_START_H
#define LT_START_H

#include "core/shim.h"

/* `setting` gives the value of LEAKTRACE_SOCKET and its kin, or NULL. `command` is NULL in a running process. */
void lt_start(char *(*setting)(const char *name), char *const *command, char *const *environment);

/* Until it is started again, the hooks only pass their calls on, in later children too. */
void lt_stop(void);

#endif
