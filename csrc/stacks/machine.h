/* All that the unwinder knows about each processor. */
#ifndef LT_MACHINE_H
#define LT_MACHINE_H

#include "stacks/memory.h"
#include "stacks/rule.h"

typedef struct {
    uintptr_t pc; /* inside the instruction that is running or calling */
    uintptr_t sp, fp;
    uintptr_t link; /* the return address of a function that a signal stopped before it had saved it */
} lt_registers;

#if defined(__x86_64__)

enum { LT_DWARF_FP = 6, LT_DWARF_SP = 7 };

__attribute__((always_inline)) static inline lt_registers lt_registers_here(void) {
    lt_registers here = {0};
    __asm__ volatile("mov %%rbp, %2\n\tmov %%rsp, %1\n\tlea 0(%%rip), %0"
                     : "=a"(here.pc), "=c"(here.sp), "=d"(here.fp));
    return here;
}

static inline uintptr_t lt_plain_address(uintptr_t return_address) {
    return return_address;
}

/* The C library describes its signal trampoline in .eh_frame. */
static inline bool lt_signal_rule(uintptr_t pc, lt_rule *rule) {
    (void)pc, (void)rule;
    return false;
}

static inline uintptr_t lt_stopped_link(uintptr_t signal_sp) {
    (void)signal_sp;
    return 0;
}

#elif defined(__aarch64__)

enum { LT_DWARF_FP = 29, LT_DWARF_SP = 31 };

__attribute__((always_inline)) static inline lt_registers lt_registers_here(void) {
    lt_registers here = {0};
    __asm__ volatile("mov %2, x29\n\tmov %1, sp\n\tadr %0, ." : "=&r"(here.pc), "=&r"(here.sp), "=&r"(here.fp));
    return here;
}

/* Strips pointer authentication with xpaclri, which older processors ignore. */
static inline uintptr_t lt_plain_address(uintptr_t return_address) {
    register uintptr_t link __asm__("x30") = return_address;
    __asm__("hint 7" : "+r"(link));
    return link;
}

/* The kernel's signal frame: siginfo, the head of the ucontext, the fault address, then x0 to x30, sp and pc. */
#define LT_STOPPED_REGISTER(number) (128 + 176 + 8 + 8 * (number))

/* The trampoline has no usable description, so it is known by its code: mov x8, #139; svc 0. */
static inline bool lt_signal_rule(uintptr_t pc, lt_rule *rule) {
    if (lt_load(pc + 1) != 0xd4000001d2801168)
        return false;
    *rule = (lt_rule){.is_signal = true,
                      .row = {.cfa = {LT_STOPPED_REGISTER(31), LT_FROM_SP},
                              .cfa_is_stored = true,
                              .saved_fp = {LT_STOPPED_REGISTER(29), LT_FROM_SP},
                              .return_address = {LT_STOPPED_REGISTER(32), LT_FROM_SP}}};
    return true;
}

static inline uintptr_t lt_stopped_link(uintptr_t signal_sp) {
    return lt_load(signal_sp + LT_STOPPED_REGISTER(30));
}

#endif

#endif
