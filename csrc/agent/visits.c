#include "agent/agent.h"

void lt_agent_poke(void) {}
