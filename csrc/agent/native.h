/* The functions of `_leaktrace_agent.native`. src/leaktrace/agent/native.pyi says what each does. */
#ifndef LT_AGENT_NATIVE_H
#define LT_AGENT_NATIVE_H

#include "agent/python.h"

/* calls.c */
py_object *lt_native_on_error(py_object *module, py_object *judge);
py_object *lt_native_call(py_object *module, py_object *arguments, py_object *keywords);
py_object *lt_native_count_backward(py_object *module, py_object *arguments);
py_object *lt_native_backwards(py_object *module, py_object *unused);

/* Clears the pending exception if it is the agent's own fault. False if the job must see it. */
bool lt_agent_forgive(void);

/* Calls `after`, and returns `result` with its exception, if any, pending again. */
py_object *lt_agent_finish(py_object *after, py_object *token, py_object *result);

uint64_t lt_agent_backwards(void);

/* batches.c */
py_object *lt_native_call_next(py_object *module, py_object *arguments, py_object *keywords);
py_object *lt_native_begin_steady(py_object *module, py_object *arguments);
py_object *lt_native_end_steady(py_object *module, py_object *unused);

/* visits.c */
py_object *lt_native_visit_with(py_object *module, py_object *visitor);
py_object *lt_native_visit_after(py_object *module, py_object *arguments);
bool lt_agent_visit_is_due(uint64_t now);

/* walk.c */
py_object *lt_native_walk(py_object *module, py_object *arguments);
py_object *lt_native_end_walk(py_object *module, py_object *unused);

/* weigh.c */
py_object *lt_native_weigh(py_object *module, py_object *arguments);
py_object *lt_native_find_block(py_object *module, py_object *arguments);
py_object *lt_native_length(py_object *module, py_object *object);
py_object *lt_native_library_of(py_object *module, py_object *object);
py_object *lt_native_release(py_object *module, py_object *object);

/* heap_stats.c */
py_object *lt_native_heap_stats(py_object *module, py_object *unused);

#endif
