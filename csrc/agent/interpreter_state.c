#include "agent/interpreter_state.h"

#include "stacks/memory.h"

#define THREADS_INTERPRETER 16 /* its offset, in every version */
#define FARTHEST (1 << 20)     /* bytes into the state, which has under 400 kB in every known version */

void *lt_interpreter_of(const void *thread) {
    return PY_FIELD(void *, thread, THREADS_INTERPRETER);
}

uintptr_t lt_find_in_interpreter(size_t size, bool (*has)(uintptr_t, const py_object *), const py_object *object) {
    uintptr_t state = (uintptr_t)py.PyInterpreterState_Main();
    for (uintptr_t at = state; at < state + FARTHEST && lt_readable(at, size); at += sizeof(void *))
        if (has(at, object))
            return at;
    return 0;
}
