/* See detour.h. The thread arrives with its return address pushed below the red zone. */
#include <cpuid.h>

/* 0xe7 chooses the registers of x87, SSE, AVX and AVX-512, which take 2,688 bytes. */
LT_DETOUR("    pushfq\n"
          "    .irp name, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11, rbp\n"
          "    push %\\name\n"
          "    .endr\n"
          "    mov %rsp, %rbp\n"
          "    sub $2688, %rsp\n"
          "    and $-64, %rsp\n"
          "    cld\n"
          "    lea 512(%rsp), %rdi # the header must be zero\n"
          "    mov $64, %ecx\n"
          "    xor %eax, %eax\n"
          "    rep stosb\n"
          "    mov $0xe7, %eax\n"
          "    xor %edx, %edx\n"
          "    xsave64 (%rsp)\n"
          "    call *lt_detour_end(%rip)\n"
          "    test %eax, %eax\n"
          "    jz 1f\n"
          "    lea 2f(%rip), %rdi\n"
          "    xor %esi, %esi\n"
          "    call *lt_detour_end+8(%rip)\n"
          "1:  mov $0xe7, %eax\n"
          "    xor %edx, %edx\n"
          "    xrstor64 (%rsp)\n"
          "    mov %rbp, %rsp\n"
          "    .irp name, rbp, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax\n"
          "    pop %\\name\n"
          "    .endr\n"
          "    popfq\n"
          "    ret $128\n"
          "2:  .byte 0xf3, 0x0f, 0x1e, 0xfa # endbr64; the pending call\n"
          "    push %rax\n"
          "    lea lt_detour_end+48(%rip), %rdi\n"
          "    mov $2, %esi # RTLD_NOW\n"
          "    call *lt_detour_end+16(%rip)\n"
          "    test %rax, %rax\n"
          "    jz 3f\n"
          "    mov %rax, %rdi\n"
          "    lea lt_detour_end+32(%rip), %rsi\n"
          "    call *lt_detour_end+24(%rip)\n"
          "3:  pop %rdi\n"
          "    test %rax, %rax\n"
          "    jz 4f\n"
          "    jmp *%rax\n"
          "4:  ret\n");

#define LT_SAVES_WIDE_VECTORS true

static inline bool lt_can_divert(void) {
    unsigned unused, features = 0;
    return __get_cpuid(1, &unused, &unused, &features, &unused) && features & bit_OSXSAVE;
}

static inline uint64_t lt_next_instruction(const lt_stopped_thread *thread) {
    return thread->general.rip;
}

static inline uint64_t lt_stack_pointer(const lt_stopped_thread *thread) {
    return thread->general.rsp;
}

static inline bool lt_is_at_system_call(const lt_stopped_thread *thread) {
    return (int64_t)thread->general.orig_rax >= 0;
}

/* The kernel restarts an interrupted call only after the stop, and would do so at the detour. So that is done here. */
static inline void lt_settle_system_call(struct user_regs_struct *general, bool may_be_woken) {
    enum { RESTART = -512, RESTART_NO_HANDLER = -514, RESTART_BY_BLOCK = -516, SYSCALL_BYTES = 2 };
    int64_t result = (int64_t)general->rax;
    if (result != RESTART_BY_BLOCK && (result > RESTART || result < RESTART_NO_HANDLER))
        return;
    if (may_be_woken && lt_is_futex_wait(general->orig_rax, general->rsi)) {
        general->rax = (uint64_t)-EINTR;
        return;
    }
    general->rax = result == RESTART_BY_BLOCK ? SYS_restart_syscall : general->orig_rax;
    general->rip -= SYSCALL_BYTES;
}

static inline size_t lt_divert(lt_stopped_thread *thread, uint64_t detour) {
    enum { RED_ZONE = 128 };
    struct user_regs_struct *general = &thread->general;
    if (lt_is_at_system_call(thread))
        lt_settle_system_call(general, thread->may_be_woken);
    memcpy(thread->pushed, &general->rip, sizeof general->rip);
    general->rsp -= RED_ZONE + sizeof general->rip;
    general->rip = detour;
    general->orig_rax = (uint64_t)-1;
    return sizeof general->rip;
}
