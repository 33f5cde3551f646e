/* What start-up and the families of hooks need of each other. */
#ifndef LT_HOOKS_H
#define LT_HOOKS_H

#include "core/shim.h"

void lt_free_threaded_init(void);
void lt_heap_init(void);
void lt_mappings_init(void);
void lt_pymalloc_init(void);
void lt_segments_init(void);
void lt_threads_init(void);

/* In a running process, with the GIL held: wraps Python's allocator of small objects, and puts it back. */
void lt_pymalloc_enter(void);
void lt_pymalloc_leave(void);

/* In a running process: whether C++'s new and delete bypass malloc, as jemalloc's do. Otherwise its hook sees them. */
bool lt_operators_need_binding(void);

/* The fork handler, and what names the calling thread's latest fork, in the parent's ring and in the child's header. */
void lt_before_fork(void);
uint64_t lt_fork_marker(void);

void lt_exiting(int status);

/* Whether the job's calls of malloc reach the shim, or an allocator in front of it. */
bool lt_heap_is_hooked(void);

/* Records the result of a call that makes a descriptor, or its failure for want of one, and returns it. */
int lt_opened(const char *call, int descriptor);

/* The same for a file, which is a segment if it lies directly under /dev/shm. */
int lt_opened_path(const char *call, int descriptor, const char *path);

/* Whether `descriptor`, of which `size` bytes have been mapped, is a memfd or a file on /dev/shm. */
bool lt_mapped_segment(int descriptor, size_t size, lt_segment *segment);

/* The calling thread must forget what it knew of its descriptors. */
void lt_descriptors_changed(void);

/* Tells the collector what a descriptor refers to, if that is a segment. */
void lt_describe_segment(int descriptor, const char *name);

#endif
