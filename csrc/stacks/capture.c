/* Merges the two walks: each native call of the eval loop is replaced by the Python frames that it runs. */
#include <dlfcn.h>
#include <errno.h>

#include "core/notes.h"
#include "core/ring.h"
#include "stacks/native_frames.h"
#include "stacks/python_frames.h"
#include "stacks/stacks.h"
#include "stacks/workspace.h"

/* These bound the time of a capture, also where damage has made a cycle. */
#define MOST_NATIVE_STEPS 16384
#define MOST_PYTHON_STEPS 131072

/* Stands for the owner of a Python frame until it is known to be kept: the position is then its code. */
#define UNRESOLVED(offset) ((uint64_t)(uint32_t)(offset))

typedef struct {
    lt_workspace *workspace;
    size_t count;
    uintptr_t python; /* the next Python frame, or 0 */
    size_t python_steps;
} walk;

static bool can_unwind;
static const char *problem_kind, *problem;

void lt_stacks_init(void) {
    int saved = errno;
    lt_interpreter_init();
    can_unwind = lt_native_init();
    if (lt_python.problem) {
        problem_kind = "unknown interpreter";
        problem = lt_python.problem;
    } else if (!can_unwind && lt_settings.native_stacks) {
        problem_kind = "unknown loader";
        problem = "The dynamic loader of a process cannot be read, so its stacks have no native frames.";
    }
    dlerror(); /* the job must not find the failures of our lookups */
    errno = saved;
}

void lt_stacks_for_new_collector(void) {
    lt_first_edition = __atomic_add_fetch(&lt_edition, 1, __ATOMIC_RELAXED);
}

void lt_stacks_after_fork(void) {
    lt_workspaces_after_fork();
    lt_native_after_fork();
}

void lt_stacks_before_unmap(uintptr_t address, size_t size) {
    if (lt_python.layout.version && lt_python.is_finalizing())
        lt_await_python_readers();
    lt_forget_pages(address, size);
}

static inline void add_frame(walk *state, lt_frame frame) {
    size_t index = state->count++;
    if (LT_LIKELY(index < LT_INNER_FRAMES))
        state->workspace->frames[index] = frame;
    else
        state->workspace->outer[(index - LT_INNER_FRAMES) % LT_OUTER_FRAMES] = frame;
}

static inline void add_frames_of_one_eval_loop(walk *state) {
    lt_python_frame frame;
    do {
        state->python = lt_python_step(state->python, &frame);
        if (frame.code) {
            lt_python_prefetch(frame.code);
            add_frame(state, (lt_frame){UNRESOLVED(frame.offset), LT_PYTHON_POSITION | frame.code});
        }
        if (++state->python_steps >= MOST_PYTHON_STEPS)
            state->python = 0;
    } while (state->python && !frame.ends_eval_loop);
}

/* Between Python frames the interpreter's own are plumbing, and beyond the outermost all are. */
static inline void add_interleaved_frames(walk *state) {
    uint64_t era = lt_native_era();
    enum lt_role first_hidden = LT_HIDDEN_FRAME;
    lt_registers registers = lt_registers_here();
    for (size_t steps = 0; steps < MOST_NATIVE_STEPS; steps++) {
        lt_native_frame frame = lt_native_at(registers.pc, era, state->workspace);
        if (lt_role_in(frame.recipe) == LT_IN_EVAL_LOOP && state->python) {
            add_frames_of_one_eval_loop(state);
            if (!state->python)
                return;
            first_hidden = LT_IN_INTERPRETER;
        } else if (lt_role_in(frame.recipe) < first_hidden) {
            add_frame(state, (lt_frame){frame.owner, (uint32_t)frame.position_and_cfa});
        }
        if (!lt_native_step(&registers, frame))
            return;
    }
}

/* Puts the outer frames behind the inner ones. Returns the count, and sets the place of the gap if there is one. */
static size_t join_ends(lt_workspace *workspace, size_t count, lt_frame **gap) {
    if (count <= LT_INNER_FRAMES)
        return count;
    size_t beyond = count - LT_INNER_FRAMES, left_out = beyond > LT_OUTER_FRAMES ? beyond - LT_OUTER_FRAMES : 0;
    lt_frame *out = workspace->frames + LT_INNER_FRAMES;
    if (left_out) {
        *gap = out;
        *out++ = (lt_frame){0};
    }
    for (size_t index = left_out; index < beyond; index++)
        *out++ = workspace->outer[index % LT_OUTER_FRAMES];
    return (size_t)(out - workspace->frames);
}

static void resolve_python_frames(lt_workspace *workspace, size_t count) {
    for (lt_frame *frame = workspace->frames; frame < workspace->frames + count; frame++) {
        if (!(frame->position & LT_PYTHON_POSITION))
            continue;
        *frame = lt_python_resolve(frame->position & ~LT_PYTHON_POSITION, (int32_t)frame->owner, workspace);
        if (LT_UNLIKELY(!frame->owner))
            *frame = (lt_frame){lt_placeholder("<unnamed code>"), LT_PYTHON_POSITION};
    }
}

static size_t collect_frames(lt_workspace *workspace) {
    lt_trail_restart(&workspace->trail);
    walk state = {.workspace = workspace, .python = lt_python_innermost()};
    if (!state.python)
        lt_workspace_done_with_python(workspace);
    if (lt_settings.native_stacks && can_unwind)
        add_interleaved_frames(&state);
    while (state.python)
        add_frames_of_one_eval_loop(&state);

    lt_frame *gap = NULL;
    size_t count = join_ends(workspace, state.count, &gap);
    LT_ASSERT(count <= LT_COUNT(workspace->frames) && (gap != NULL) == (count == LT_COUNT(workspace->frames)));
    resolve_python_frames(workspace, count);
    if (gap)
        *gap = (lt_frame){lt_placeholder("<frames left out>"), LT_PYTHON_POSITION};
    return count;
}

static void notice_once(bool *sent, const char *kind, const char *message) {
    if (!__atomic_exchange_n(sent, true, __ATOMIC_RELAXED))
        lt_notice(kind, message);
}

uint64_t lt_stack_capture(void) {
    static bool told_problem, told_crowded;
    if (!lt_active())
        return 0;
    const lt_ring_header *ring = lt_ring();
    if (LT_UNLIKELY(problem) && !__atomic_load_n(&told_problem, __ATOMIC_RELAXED))
        notice_once(&told_problem, problem_kind, problem);
    lt_workspace *workspace = lt_workspace_claim();
    if (!workspace) {
        notice_once(&told_crowded, "full table",
                    "More than 256 threads of a process were being sampled at once. Some samples have no stack.");
        return 0;
    }
    lt_follow_edition(ring);
    uint64_t origin = lt_origin(ring);
    uint64_t key = lt_define_stack(origin, workspace->frames, collect_frames(workspace));
    lt_workspace_release(workspace);
    return key;
}

uint64_t lt_stack_instruction(void) {
    lt_python_frame frame = {0};
    lt_workspace *workspace = lt_workspace_claim(); /* only so that the frame is not unmapped meanwhile */
    if (workspace) {
        uintptr_t innermost = lt_python_innermost();
        if (innermost)
            lt_python_step(innermost, &frame);
        lt_workspace_release(workspace);
    }
    return frame.code ? lt_mix(frame.code, (uint32_t)frame.offset) : lt_thread.origin;
}
