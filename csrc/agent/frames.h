/* The frames of any thread, read in place, and whose code they run. */
#ifndef LT_AGENT_FRAMES_H
#define LT_AGENT_FRAMES_H

#include "agent/python.h"

typedef enum { LT_USERS, LT_LIBRARYS, LT_IMPORTERS, LT_AGENTS } lt_author;

void lt_frames_init(void);

/* For an attach, whose script must count as the agent's code before it can call `native.set_places`. */
void lt_set_agent_folder(const char *folder);

/* Who wrote a file, by its name. */
lt_author lt_author_of(py_object *file);

py_object *lt_code_file(const py_object *code);
py_object *lt_code_name(const py_object *code);

/* Given a PyThreadState. 0 if it runs no Python. */
uintptr_t lt_innermost_frame(const void *thread);

/* Moves `frame` to its caller, or to 0. Returns the code of the frame that it leaves; NULL if that has not begun. */
py_object *lt_leave_frame(uintptr_t *frame);

/* Python 3.11.0 leaves a frame on its thread's stack while it frees the frame's variables, which may run finalizers.
 * `callee` is the next frame inwards, or 0. */
bool lt_may_be_returning(uintptr_t frame, uintptr_t callee);

py_object *lt_frame_code(uintptr_t frame);
py_object *lt_frame_globals(uintptr_t frame);

/* Whether a module's dictionary is that of the script, as it runs in the main process or in a spawned one. */
bool lt_is_script(py_object *globals);

#endif
