/* Sends what a search found as notes, which the collector joins into one `search` fact (docs/holders.md). */
#ifndef LT_AGENT_REPORT_H
#define LT_AGENT_REPORT_H

#include "agent/holders/branches.h"

typedef struct {
    const char *reach;   /* "variables", "libraries" or "everything" */
    const char *graphs;  /* "counted", "cut" or "skipped" */
    const char *purpose; /* "growth", "peak" or "tests" */
} lt_extent;

/* Branches that have little are left out, and what they have counts for the branch above. */
void lt_report_search(const lt_walked *walked, const lt_tree *tree, lt_extent extent);

#endif
