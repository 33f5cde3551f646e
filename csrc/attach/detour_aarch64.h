/* See detour.h. No jump here leaves every register alone, so the thread arrives below a signal's frame, and returns
 * from that. */
#include <signal.h>
#include <ucontext.h>

typedef struct {
    siginfo_t unused;
    ucontext_t context;
} lt_signal_frame;

_Static_assert(offsetof(lt_signal_frame, context.uc_sigmask) == 168, "the code below has this offset");
_Static_assert(sizeof(lt_signal_frame) <= LT_MOST_PUSHED && sizeof(lt_signal_frame) % 16 == 0, "it is pushed");

LT_DETOUR("    mov x0, 0\n"
          "    mov x1, 0\n"
          "    add x2, sp, 168\n"
          "    mov x3, 8\n"
          "    mov x8, 135 // rt_sigprocmask, to put the present mask into the frame\n"
          "    svc 0\n"
          "    ldr x16, lt_detour_end\n"
          "    blr x16\n"
          "    cbz w0, 1f\n"
          "    adr x0, 2f\n"
          "    mov x1, 0\n"
          "    ldr x16, lt_detour_end+8\n"
          "    blr x16\n"
          "1:  mov x8, 139 // rt_sigreturn\n"
          "    svc 0\n"
          "2:  hint 34 // bti c; the pending call\n"
          "    stp x29, x30, [sp, -16]!\n"
          "    adr x0, lt_detour_end+48\n"
          "    mov x1, 2 // RTLD_NOW\n"
          "    ldr x16, lt_detour_end+16\n"
          "    blr x16\n"
          "    cbz x0, 3f\n"
          "    adr x1, lt_detour_end+32\n"
          "    ldr x16, lt_detour_end+24\n"
          "    blr x16\n"
          "3:  ldp x29, x30, [sp], 16\n"
          "    cbz x0, 4f\n"
          "    mov x16, x0\n"
          "    br x16\n"
          "4:  ret\n");

/* The frame lacks SVE's registers. A system call does not keep them either, and the interpreter does not use them. */
#define LT_SAVES_WIDE_VECTORS false
#define LT_SVC 0xd4000001u

static inline bool lt_can_divert(void) {
    return true;
}

static inline uint64_t lt_next_instruction(const lt_stopped_thread *thread) {
    return thread->general.pc;
}

static inline uint64_t lt_stack_pointer(const lt_stopped_thread *thread) {
    return thread->general.sp;
}

/* The kernel has already moved an interrupted thread back to its call. */
static inline bool lt_is_at_system_call(const lt_stopped_thread *thread) {
    return thread->code[0] == LT_SVC || thread->code[1] == LT_SVC;
}

static inline size_t lt_divert(lt_stopped_thread *thread, uint64_t detour) {
    struct user_regs_struct *general = &thread->general;
    if (thread->may_be_woken && thread->code[1] == LT_SVC && lt_is_futex_wait(general->regs[8], general->regs[1])) {
        general->regs[0] = (uint64_t)-EINTR;
        general->pc += sizeof *thread->code;
    }
    /* The kernel ignores a signal stack with flags that it does not know, and so keeps the present one. */
    lt_signal_frame frame = {.context.uc_stack.ss_flags = SS_ONSTACK | SS_DISABLE};
    mcontext_t *saved = &frame.context.uc_mcontext;
    memcpy(saved->regs, general->regs, sizeof saved->regs);
    saved->sp = general->sp, saved->pc = general->pc, saved->pstate = general->pstate;
    const uint32_t record[] = {0x46508001 /* FPSIMD_MAGIC */, 16 + sizeof thread->vectors.vregs, thread->vectors.fpsr,
                               thread->vectors.fpcr};
    memcpy(saved->__reserved, record, sizeof record);
    memcpy(saved->__reserved + sizeof record, thread->vectors.vregs, sizeof thread->vectors.vregs);
    memcpy(thread->pushed, &frame, sizeof frame);
    general->sp = (general->sp - sizeof frame) & ~15ULL;
    general->pc = detour;
    general->pstate &= ~0xc00ULL; /* the kind of branch that it has just taken */
    return sizeof frame;
}
