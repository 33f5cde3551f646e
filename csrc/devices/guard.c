#include "devices/guard.h"

#include <unwind.h>

LT_THREAD_LOCAL lt_guard *lt_innermost_guard;

static void leave(const lt_guard *guard) {
    lt_thread.muted = guard->was_muted;
    lt_innermost_guard = guard->outer;
}

/* The unwinder calls this as the personality routine of lt_call_guarded's frame, which is still intact then.
 * A cleanup attribute would do the same, but would tie the shim to libgcc_s. */
LT_HIDDEN __attribute__((used)) _Unwind_Reason_Code lt_guard_personality(int version, _Unwind_Action actions) {
    (void)version;
    lt_guard *guard = lt_innermost_guard;
    if (actions & _UA_CLEANUP_PHASE && guard) {
        leave(guard);
        if (guard->thrown && !(actions & _UA_FORCE_UNWIND))
            guard->thrown(guard);
    }
    return _URC_CONTINUE_UNWIND;
}

void lt_abandon_guards(void) {
    for (lt_guard *guard; (guard = lt_innermost_guard);) {
        leave(guard);
        if (guard->thrown)
            guard->thrown(guard);
    }
}

/* It has no branch, so that the compiler cannot split it into parts with frame descriptions of their own. */
__attribute__((noinline)) uintptr_t lt_call_guarded(lt_guard *guard, lt_function function,
                                                    const lt_arguments *arguments) {
    __asm__(".cfi_personality 0x1b, lt_guard_personality"); /* a 32-bit offset from here */
    guard->outer = lt_innermost_guard;
    guard->was_muted = lt_thread.muted;
    lt_innermost_guard = guard;
    lt_thread.muted += guard->mutes;
    uintptr_t result = lt_call(function, arguments);
    leave(guard);
    return result;
}
