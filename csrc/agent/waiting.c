#include "agent/waiting.h"

#include <pthread.h>
#include <time.h>

#include "agent/interpreter_state.h"
#include "agent/turns.h"
#include "stacks/interpreter.h"
#include "stacks/layout.h"
#include "stacks/thread_local.h"

/* A main thread that works takes its own turns. One that is in an operator may be changing the tensors that a turn
 * would ask about. */
#define WATCHED_SECONDS 0.25
#define MOST_BUSY 0.02 /* of a core, for the main thread to count as waiting */

static void *(*current_thread)(void); /* the one that holds the GIL; from 3.12, only if it is this one */
static int (*add_pending_call)(void *interpreter, int (*call)(void *), void *argument, int main_thread_only);
static ptrdiff_t current_place;
static clockid_t main_clock;

/* The GIL guards these. */
static double watched_since, main_seconds;
static bool main_waits, queued;

static void *current_thread_by_place(void) {
    return lt_thread_local_at(current_place);
}

/* Once: in a forked child, the loader's lock may belong to a thread that is gone. */
static void look_up_functions(void) {
    static bool tried;
    if (tried)
        return;
    tried = true;
    unsigned version = lt_python_version();
    add_pending_call = version >= 0x030c ? lt_python_symbol("_PyEval_AddPendingCall") : NULL;
    /* A debug build asserts that no profiler appears in the middle of certain instructions. */
    if (add_pending_call || (lt_python.layout.thread_profiler && !lt_python_symbol("_Py_RefTotal")))
        current_thread =
            lt_python_symbol(version >= 0x030d ? "PyThreadState_GetUnchecked" : "_PyThreadState_UncheckedGet");
    if (current_thread && version >= 0x030c) { /* where its variable became thread-local */
        current_place = lt_thread_local_behind(current_thread);
        current_thread = current_place ? current_thread_by_place : NULL;
    }
}

void lt_waiting_begin(void) {
    look_up_functions();
    if (pthread_getcpuclockid(pthread_self(), &main_clock) != 0)
        current_thread = NULL;
    watched_since = 0;
    main_waits = queued = false;
}

static bool does_main_wait(void) {
    double now = lt_seconds();
    if (now < watched_since + WATCHED_SECONDS)
        return main_waits;
    double seconds = lt_read_clock(main_clock);
    main_waits = seconds && watched_since && seconds - main_seconds < MOST_BUSY * (now - watched_since);
    watched_since = now;
    main_seconds = seconds;
    return main_waits;
}

static int as_pending_call(void *unused) {
    (void)unused;
    queued = false;
    lt_turn_if_due(lt_now());
    return 0;
}

/* The interpreter stops tracing when a profiler returns and none is set. */
static int as_profiler(py_object *unused, py_object *frame, int event, py_object *argument) {
    (void)unused, (void)frame, (void)event, (void)argument;
    PY_FIELD(py_tracer, py.PyThreadState_Get(), lt_python.layout.thread_profiler) = NULL;
    lt_turn_if_due(lt_now());
    return 0;
}

/* As PyEval_SetProfile, without the audit hooks, which would run Python inside an allocation. */
static void profile_once(void *thread) {
    const lt_layout *layout = &lt_python.layout;
    if (PY_FIELD(py_tracer, thread, layout->thread_profiler) || PY_FIELD(py_tracer, thread, layout->thread_tracer) ||
        PY_FIELD(int, thread, layout->thread_in_tracer))
        return;
    PY_FIELD(py_tracer, thread, layout->thread_profiler) = as_profiler;
    void *owner = layout->thread_c_frame ? PY_FIELD(void *, thread, layout->thread_c_frame) : thread;
    if (layout->version == 0x030b)
        PY_FIELD(uint8_t, owner, layout->uses_tracing) = UINT8_MAX;
    else
        PY_FIELD(int, owner, layout->uses_tracing) = 1;
}

void lt_ask_this_thread_for_turn(void) {
    void *thread = current_thread ? lt_python_thread() : NULL;
    if (!thread || thread != current_thread())
        return;
    void *interpreter = lt_interpreter_of(thread);
    if (queued || interpreter != py.PyInterpreterState_Main() || !does_main_wait())
        return;
    if (add_pending_call)
        queued = add_pending_call(interpreter, as_pending_call, NULL, 0) == 0;
    else
        profile_once(thread);
}
