/* The walk that finds what has grown, for the weighing that follows it. */
#ifndef LT_AGENT_WALK_H
#define LT_AGENT_WALK_H

#include "agent/objects.h"

/* Whether the last walk reached `object` by a way that does not lead through `holder`. Only compares addresses. */
bool lt_reached_elsewhere(const py_object *object, const py_object *holder);

/* Appends to a list, and gives up the caller's reference to `item`, which may be NULL after a failure. */
bool lt_append_new(py_object *list, py_object *item);

#endif
