/* Where walks start. Each of these walks as it goes. */
#ifndef LT_AGENT_ROOTS_H
#define LT_AGENT_ROOTS_H

#include "agent/python.h"

/* The user's modules, the variables of every running function and of those in `traceback`, and the exit handlers. */
void lt_walk_from_variables(py_object *traceback);

/* The same for a test runner, whose objects lead to every test and fixture, and would lend their names to all that
 * those refer to. Of the tuple `namespaces`, the first has the runner's main objects, which the walk goes round until
 * `lt_walk_from_runner`. The others are roots. */
void lt_walk_round_runner(py_object *namespaces);
void lt_walk_from_runner(py_object *namespaces);

/* Every other module, for registries such as pyplot's figures. With `resumes` it begins where the last walk was cut
 * short. Returns whether it got to the last module. */
bool lt_walk_from_libraries(bool resumes);

#endif
