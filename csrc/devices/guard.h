/* Calls a framework or a runtime so that the thread's state is put right even if a C++ exception comes back. */
#ifndef LT_GUARD_H
#define LT_GUARD_H

#include "core/shim.h"

/* Every function that is hooked here takes at most six integers or pointers, and returns at most one. Both ABIs pass
 * those in registers, so one type calls them all. Only the low half of an `int` is meaningful. */
typedef uintptr_t (*lt_function)(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);
typedef struct {
    uintptr_t at[6];
} lt_arguments;

#define LT_PARAMETERS uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f
#define LT_ARGUMENTS (&(lt_arguments){{a, b, c, d, e, f}})

static inline uintptr_t lt_call(lt_function function, const lt_arguments *arguments) {
    const uintptr_t *at = arguments->at;
    return function(at[0], at[1], at[2], at[3], at[4], at[5]);
}

typedef struct lt_guard {
    bool mutes;                            /* heap and mappings made in the call are the caller's to count */
    uint8_t resource;                      /* which the caller counts at the driver's level, or LT_HEAP for none */
    void (*thrown)(struct lt_guard *self); /* runs as an exception passes; may be NULL */
    struct lt_guard *outer;
    uint32_t was_muted;
} lt_guard;

/* The innermost guarded call of this thread. */
extern LT_HIDDEN LT_THREAD_LOCAL lt_guard *lt_innermost_guard;

uintptr_t lt_call_guarded(lt_guard *guard, lt_function function, const lt_arguments *arguments);

/* Leaves all of this thread's guarded calls as an exception would. For a thread that will never return from them. */
void lt_abandon_guards(void);

#endif
