/* Makes this process's ring and hands it to the collector, without blocking and keeping no descriptor. */
#ifndef LT_CONNECT_H
#define LT_CONNECT_H

#include "core/shim.h"

#define LT_SOCKET_NAME_BYTES 108

/* A process that cannot connect runs untraced. `fork_marker` is 0 unless it has just been forked. */
void lt_connect(const char *socket_name, uint64_t fork_marker);

/* Gives the ring's memory back. Other threads may be running. */
void lt_disconnect(void);

/* A socket that does not block, to a listener of this user's with that abstract name; or -1. */
long lt_connect_to(const char *name);

/* The device of the kernel's own tmpfs, on which every memfd lives. */
uint64_t lt_memfd_device(void);

#endif
