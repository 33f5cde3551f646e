/* What start-up and the families of hooks need of each other. */
#ifndef LT_HOOKS_H
#define LT_HOOKS_H

#include <sys/stat.h>

#include "core/shim.h"

void lt_heap_init(void);
void lt_mappings_init(void);
void lt_pymalloc_init(void);
void lt_segments_init(void);
void lt_threads_init(void);

/* Whether the job's calls of malloc reach the shim, or an allocator in front of it. */
bool lt_heap_is_hooked(void);

/* Records the result of a call that makes a descriptor, or its failure for want of one, and returns it. */
int lt_opened(const char *call, int descriptor);

/* The same for a file, which is a segment if it lies directly under /dev/shm. */
int lt_opened_path(const char *call, int descriptor, const char *path);

/* Whether `descriptor` is a memfd or a file on /dev/shm. */
bool lt_is_segment(int descriptor, struct stat *status);

/* Tells the collector what a descriptor refers to, if that is a segment. */
void lt_describe_segment(int descriptor, const char *name);

#endif
