/* The code that `leaktrace attach` lends to a process, and how a stopped thread is sent through it.
 *
 * The thread queues a pending call with the interpreter, and then puts back its own registers. It needs no tracer for
 * that, so one change of registers is all that leaktrace does, and it may be killed before or after. The pending call
 * opens the shim and runs lt_answer_door.
 *
 * The code is followed by an lt_detour_table, and may lie at any address that is a multiple of 16.
 */
#ifndef LT_DETOUR_H
#define LT_DETOUR_H

#include <errno.h>
#include <linux/futex.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/user.h>

typedef struct {
    uint64_t is_initialized, add_pending_call, dlopen, dlsym;
    char function[16];
    char path[];
} lt_detour_table;

extern __attribute__((visibility("hidden"))) const char lt_detour_code[], lt_detour_end[];

#define LT_DETOUR(instructions)                                                                                        \
    __asm__(".pushsection .rodata\n.p2align 4\nlt_detour_code:\n" instructions                                         \
            ".p2align 3\nlt_detour_end:\n.popsection")

#define LT_MOST_PUSHED 8192

/* A stopped thread. */
typedef struct {
    struct user_regs_struct general;
#if defined(__x86_64__)
    struct user_fpregs_struct vectors;
#else
    struct user_fpsimd_struct vectors;
#endif
    uint32_t code[2];            /* the four bytes before its next instruction, and the four from there */
    bool may_be_woken;           /* whoever made the present call can take EINTR */
    char pushed[LT_MOST_PUSHED]; /* for lt_divert */
} lt_stopped_thread;

/* Python runs its pending calls when a wait for a lock is interrupted, and then waits on. */
static inline bool lt_is_futex_wait(uint64_t call, uint64_t operation) {
    operation &= FUTEX_CMD_MASK;
    return call == SYS_futex && (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET);
}

/* Each architecture has lt_can_divert, lt_next_instruction, lt_stack_pointer, lt_is_at_system_call,
 * LT_SAVES_WIDE_VECTORS and:
 *
 *   size_t lt_divert(lt_stopped_thread *thread, uint64_t detour)
 *
 * It changes `general`, and returns how much of `pushed` must be written at the new stack pointer. */
#if defined(__x86_64__)
#include "attach/detour_x86_64.h"
#else
#include "attach/detour_aarch64.h"
#endif

#endif
