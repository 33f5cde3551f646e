/* A turn is what the agent does unasked: between two batches, at a boundary, or between two bytecodes.
 *
 * It runs no Python, and so from its first step to its last it keeps the GIL, and no signal handler, finalizer or
 * collection runs in it. The job stands still meanwhile, and finds everything as it was. Whatever a turn calls must
 * keep to this: PyObject_Repr, for one, runs signal handlers, and making a list or a tuple may start a collection. */
#ifndef LT_AGENT_TURNS_H
#define LT_AGENT_TURNS_H

#include <time.h>

#include "agent/python.h"

void lt_turn_if_due(uint64_t now);

/* False in a process that is not traced, after the script's end, and within a turn. */
bool lt_turns_are_taken(void);

/* Ends the turns, and makes the next ones those of a new job. */
void lt_turns_forget(void);

/* Whether this process has run for some seconds, and for half of the job so far. */
bool lt_has_lasted(void);

/* Something has grown: the tasks that rest get their whole budget for a while. */
void lt_turns_alert(void);

/* Seconds, on the clock of lt_now and in the processor time of this thread and of this process. */
double lt_seconds(void);
double lt_thread_seconds(void);
double lt_process_seconds(void);
double lt_process_age(void);
double lt_read_clock(clockid_t clock); /* 0 if it cannot be read */

/* Whether this thread's processor time is past the deadline, which is read for only one in so many items. */
bool lt_is_late(size_t done, double deadline);

/* batches.c: Paddle's threads keep an abandoned iterator alive, so only the return of its loop's function shows the end
 * of its pass. */
void lt_end_returned_loop(void);

/* heap_stats.c */
void lt_heap_stats_begin(void);
void lt_send_heap_stats(void);

/* type_cache.c */
void lt_type_cache_begin(void);
void lt_forget_cached_names(void);

#endif
