/* The main interpreter's state, of which the stable ABI shows nothing. */
#ifndef LT_AGENT_INTERPRETER_STATE_H
#define LT_AGENT_INTERPRETER_STATE_H

#include "agent/python.h"

/* Given a PyThreadState. */
void *lt_interpreter_of(const void *thread);

/* Offsets differ from one build to the next, so a member is found by an object that was just put into it. Returns the
 * first address at which `size` bytes can be read and `has` says so, or 0. */
uintptr_t lt_find_in_interpreter(size_t size, bool (*has)(uintptr_t, const py_object *), const py_object *object);

#endif
