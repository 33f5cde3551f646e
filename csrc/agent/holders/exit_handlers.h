/* What `atexit` keeps, which no object leads to. */
#ifndef LT_AGENT_EXIT_HANDLERS_H
#define LT_AGENT_EXIT_HANDLERS_H

#include "agent/python.h"

/* Calls back with each handler's function and arguments. */
void lt_each_exit_handler(void (*callback)(py_object *part, void *context), void *context);

#endif
