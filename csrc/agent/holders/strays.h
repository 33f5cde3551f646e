/* The objects that no root led to, from the garbage collector's lists. */
#ifndef LT_AGENT_STRAYS_H
#define LT_AGENT_STRAYS_H

#include "agent/python.h"

/* At the start of a program. */
void lt_strays_begin(void);

/* For a walk that has missed nothing. As the garbage collector does, it takes a stray with more references than the
 * others account for to be in use: by native code, or by the interpreter itself. It walks from those, and then from the
 * rest, which are garbage. Returns whether it finished. */
bool lt_walk_from_strays(void);

#endif
