/* The one way into the agent's Python. It keeps that code from the job's compilers and debuggers, and
 * its faults from the job. */
#ifndef LT_AGENT_GUARD_H
#define LT_AGENT_GUARD_H

#include "agent/python.h"

typedef struct {
    py_object *type, *value, *traceback;
} lt_raised;

/* Clears the pending exception, if any, and returns it. */
lt_raised lt_take_exception(void);
void lt_drop_exception(lt_raised error);

/* Calls `function` with a tuple, whose reference it takes; NULL stands for a failure to make it. After a fault of the
 * agent's own the result is None. It is NULL only with an exception that is the job's, such as KeyboardInterrupt. */
py_object *lt_call_agent(py_object *function, py_object *arguments);

/* Before 3.10 a RecursionError sets a flag on its thread, which lifts the limit until the stack has unwound and aborts
 * the process 50 frames later. The job does not unwind for an error that it never saw, so the flag must be put back. */
bool lt_has_overflowed(void);
void lt_restore_overflowed(bool overflowed);

/* Whether some compiler or debugger has put its own frame evaluator in. False before 3.9, where that cannot be told. */
bool lt_may_be_compiling(void);

void lt_guard_init(void);

#endif
