/* What the rest of the shim tells the agent. */
#ifndef LT_AGENT_H
#define LT_AGENT_H

#include "core/shim.h"

/* Looks up what the agent needs of the interpreter. False if it cannot run in this one. */
bool lt_agent_prepare(void);

/* Call after each heap sample. When a turn is due, asks the interpreter to run the agent between two
 * bytecodes. Another thread asks only while the main one waits. Allocates nothing, and leaves errno alone. */
void lt_agent_poke(void);

#endif
