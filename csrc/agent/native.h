/* The functions of `_leaktrace_agent.native`. src/leaktrace/agent/native.pyi says what each does. */
#ifndef LT_AGENT_NATIVE_H
#define LT_AGENT_NATIVE_H

#include "agent/python.h"

#define LT_NATIVE_FUNCTIONS(X)                                                                                         \
    /* native.c */                                                                                                     \
    X(active, PY_NOARGS)                                                                                               \
    X(attributes, PY_ONE_ARGUMENT)                                                                                     \
    X(label, PY_NOARGS)                                                                                                \
    X(note, PY_VARARGS)                                                                                                \
    /* ../attach/door.c */                                                                                             \
    X(answer_door, PY_NOARGS)                                                                                          \
    /* frames.c */                                                                                                     \
    X(is_users, PY_ONE_ARGUMENT)                                                                                       \
    X(set_places, PY_VARARGS)                                                                                          \
    /* guard.c */                                                                                                      \
    X(add_compiler, PY_ONE_ARGUMENT)                                                                                   \
    X(guarded, PY_ONE_ARGUMENT)                                                                                        \
    /* watched.c */                                                                                                    \
    X(unwatched, PY_ONE_ARGUMENT)                                                                                      \
    X(watched, PY_VARARGS)                                                                                             \
    /* script.c */                                                                                                     \
    X(follow_script, PY_ONE_ARGUMENT)                                                                                  \
    /* batches.c */                                                                                                    \
    X(backwards, PY_NOARGS)                                                                                            \
    X(begin_steady, PY_VARARGS)                                                                                        \
    X(count_backward, PY_VARARGS)                                                                                      \
    X(end_steady, PY_NOARGS)                                                                                           \
    X(set_pass_label, PY_VARARGS)                                                                                      \
    X(set_phase_label, PY_VARARGS)                                                                                     \
    /* counts.c */                                                                                                     \
    X(count, PY_VARARGS)                                                                                               \
    X(reset_counts, PY_NOARGS)                                                                                         \
    X(send_counts, PY_NOARGS)                                                                                          \
    /* turns.c */                                                                                                      \
    X(at_boundary, PY_NOARGS)                                                                                          \
    X(begin_turns, PY_NOARGS)                                                                                          \
    X(costs, PY_NOARGS)                                                                                                \
    X(hurry, PY_NOARGS)                                                                                                \
    X(stop_turns, PY_NOARGS)                                                                                           \
    /* holders/ */                                                                                                     \
    X(add_tensors, PY_ONE_ARGUMENT)                                                                                    \
    X(find_exit_handlers, PY_VARARGS)                                                                                  \
    X(search_last, PY_ONE_ARGUMENT)                                                                                    \
    X(search_last_in_worker, PY_NOARGS)                                                                                \
    X(search_left, PY_ONE_ARGUMENT)                                                                                    \
    X(search_now, PY_ONE_ARGUMENT)                                                                                     \
    X(set_gc_header, PY_VARARGS)

#define LT_DECLARE_NATIVE(name, flags) py_object *lt_native_##name(py_object *module, py_object *arguments);
LT_NATIVE_FUNCTIONS(LT_DECLARE_NATIVE)

LT_EXPORT py_object *PyInit__leaktrace_native(void);

#endif
