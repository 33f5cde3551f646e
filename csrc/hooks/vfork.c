/* A vfork child runs in its parent's memory, and its descriptors must not be recorded as the parent's. Marking the
 * thread here saves every descriptor hook a getpid. The child returns first and reuses the stack, so the hook must
 * leave no frame, which only assembly can promise. */
#include <unistd.h>

#include "core/shim.h"

__attribute__((used)) LT_HIDDEN void *lt_before_vfork(void) {
    lt_thread.may_be_vforked = true;
    return (void *)LT_REAL(vfork);
}

#if defined(__x86_64__)
#define BODY                                                                                                           \
    "    .byte 0xf3, 0x0f, 0x1e, 0xfa # endbr64\n"                                                                     \
    "    sub $8, %rsp\n"                                                                                               \
    "    .cfi_adjust_cfa_offset 8\n"                                                                                   \
    "    call lt_before_vfork\n"                                                                                       \
    "    add $8, %rsp\n"                                                                                               \
    "    .cfi_adjust_cfa_offset -8\n"                                                                                  \
    "    jmp *%rax\n"
#else
#define BODY                                                                                                           \
    "    hint 34 // bti c\n"                                                                                           \
    "    stp x29, x30, [sp, -16]!\n"                                                                                   \
    "    .cfi_def_cfa_offset 16\n"                                                                                     \
    "    .cfi_offset 29, -16\n"                                                                                        \
    "    .cfi_offset 30, -8\n"                                                                                         \
    "    bl lt_before_vfork\n"                                                                                         \
    "    mov x16, x0\n"                                                                                                \
    "    ldp x29, x30, [sp], 16\n"                                                                                     \
    "    .cfi_restore 29\n"                                                                                            \
    "    .cfi_restore 30\n"                                                                                            \
    "    .cfi_def_cfa_offset 0\n"                                                                                      \
    "    br x16\n"
#endif

LT_DEFINE_IN_ASSEMBLY(vfork, BODY);
