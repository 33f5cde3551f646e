#include "agent/holders/roots.h"

#include "agent/frames.h"
#include "agent/holders/exit_handlers.h"
#include "agent/holders/marks.h"
#include "agent/holders/modules.h"
#include "agent/holders/objects.h"
#include "agent/holders/walk.h"
#include "stacks/interpreter.h"

#define MOST_THREADS 129
#define MOST_FRAMES 120            /* the outermost of each thread */
#define REFERENCES_OF_A_ROOT 20000 /* before the others have had theirs */

typedef struct {
    uintptr_t frame;
    const py_object *code;
    bool is_users;
} running;

typedef struct {
    size_t count;
    running frames[MOST_THREADS * MOST_FRAMES];
} running_frames;

static void add_thread(running_frames *all, const void *thread) {
    running last[MOST_FRAMES];
    size_t count = 0;
    for (uintptr_t next = lt_innermost_frame(thread), frame, callee = 0; (frame = next); callee = frame) {
        const py_object *code = lt_leave_frame(&next);
        if (code && !lt_may_be_returning(frame, callee))
            last[count++ % MOST_FRAMES] = (running){frame, code, false};
    }
    for (size_t i = 1; i <= count && i <= MOST_FRAMES; i++) {
        running one = last[(count - i) % MOST_FRAMES];
        lt_author author = lt_author_of(lt_code_file(one.code));
        one.is_users = author == LT_USERS;
        if (one.is_users || author == LT_LIBRARYS)
            all->frames[all->count++] = one;
    }
}

/* A thread leaves the interpreter's list only while it holds the GIL, and joins it at the head, with no frames. */
static void find_frames(running_frames *all) {
    void *own = py.PyThreadState_Get(), *thread = py.PyInterpreterState_ThreadHead(py.PyInterpreterState_Main());
    add_thread(all, own);
    for (size_t count = 1; thread && count < MOST_THREADS; thread = py.PyThreadState_Next(thread))
        if (thread != own && lt_innermost_frame(thread)) {
            add_thread(all, thread);
            count++;
        }
}

static void walk_from(void *root, lt_edge edge) {
    lt_walk_add_root(root, edge);
    lt_walk_on(REFERENCES_OF_A_ROOT);
}

static void walk_from_module(py_object *globals) {
    walk_from(globals, LT_MODULE_ROOT);
}

static void walk_from_frames(const running_frames *all, bool users) {
    for (const running *one = all->frames; one < all->frames + all->count; one++)
        if (one->is_users == users)
            walk_from((void *)one->frame, LT_FRAME_ROOT);
}

static void walk_from_traceback(py_object *traceback) {
    enum { NEXT = 16, FRAME = 24 };
    for (; traceback && lt_is_exactly(traceback, "traceback"); traceback = PY_FIELD(py_object *, traceback, NEXT))
        walk_from((void *)lt_python_frame_of(PY_FIELD(py_object *, traceback, FRAME)), LT_FRAME_ROOT);
}

static void add_exit_handler(py_object *part, void *root) {
    lt_walk_add_member(*(uint32_t *)root, part);
}

/* The roots come in order of preference, and each has its turn before the next, so that a holder is named after the
 * longest-lived variable that leads to it. */
static void walk_from_near_roots(py_object *traceback, py_object *namespaces) {
    running_frames *all = lt_pages(sizeof *all);
    if (!all)
        return;
    find_frames(all);
    lt_each_module(LT_SCRIPTS, walk_from_module);
    /* A spawned process runs the script in a namespace that is no module's. */
    for (const running *one = all->frames; one < all->frames + all->count; one++)
        if (one->is_users && lt_is_script(lt_frame_globals(one->frame)))
            walk_from_module(lt_frame_globals(one->frame));
    walk_from_frames(all, true);
    walk_from_traceback(traceback);
    lt_each_module(LT_USERS_OWN, walk_from_module);
    for (ssize_t i = 1; namespaces && i < lt_count_items(namespaces); i++)
        walk_from_module(lt_item(namespaces, i));
    uint32_t at_exit = lt_walk_add_root(NULL, LT_EXIT_ROOT);
    lt_each_exit_handler(add_exit_handler, &at_exit);
    lt_walk_on(REFERENCES_OF_A_ROOT);
    if (!namespaces)
        walk_from_frames(all, false);
    lt_release_pages(all, sizeof *all);
}

void lt_walk_from_variables(py_object *traceback) {
    walk_from_near_roots(traceback, NULL);
}

static void mark_values(py_object *dict, void (*change)(lt_mark)) {
    py_object *name, *value;
    for (ssize_t position = 0; py.PyDict_Next(dict, &position, &name, &value);)
        if (lt_mark_of(value).byte)
            change(lt_mark_of(value));
}

void lt_walk_round_runner(py_object *namespaces) {
    mark_values(lt_item(namespaces, 0), lt_set);
    walk_from_near_roots(NULL, namespaces);
}

void lt_walk_from_runner(py_object *namespaces) {
    mark_values(lt_item(namespaces, 0), lt_unset);
    walk_from_module(lt_item(namespaces, 0));
    walk_from_near_roots(NULL, NULL);
}

static size_t position, resume_at, cut_at;

static void walk_from_later_library(py_object *globals) {
    if (position++ < resume_at || cut_at)
        return;
    walk_from_module(globals);
    cut_at = lt_walk_is_late() ? position : 0;
}

/* A module follows those that it imports, so a registry is named after the one that defines it. */
bool lt_walk_from_libraries(bool resumes) {
    position = cut_at = 0;
    resume_at = resumes ? resume_at : 0;
    lt_each_module(LT_LIBRARIES, walk_from_later_library);
    if (!cut_at && resume_at)
        lt_each_module(LT_LIBRARIES, walk_from_module);
    resume_at = cut_at;
    return !cut_at;
}
