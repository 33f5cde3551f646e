/* Finds the paths from the job's roots to the blocks that grow. Each search is part of a turn (agent/turns.h), and only
 * numbers and text outlast it. */
#ifndef LT_AGENT_SEARCH_H
#define LT_AGENT_SEARCH_H

#include <stdbool.h>

/* At the start of a process. */
void lt_search_begin(void);

/* From the job's own variables. */
void lt_search_near(void);

/* The same, for whatever is large. It has no bearing on the other searches. */
void lt_search_for_peak(void);

/* From the libraries too, and then through the objects that no root leads to. */
void lt_search_far(void);

/* Whether searches have left so much unexplained that a far one is worth its cost. */
bool lt_far_search_is_wanted(void);

#endif
