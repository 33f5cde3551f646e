/* What every hook needs: the thread's state, the clock, and the functions that it stands in for. */
#ifndef LT_SHIM_H
#define LT_SHIM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/invariants.h"
#include "core/libc.h"
#include "records.h"

#define LT_EXPORT __attribute__((visibility("default")))
#define LT_HIDDEN __attribute__((visibility("hidden")))
#define LT_SLOW __attribute__((noinline, cold))
#define LT_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define LT_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define LT_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define LT_COUNT(array) (sizeof(array) / sizeof *(array))

/* An exported hook that must leave no frame of its own. */
#define LT_DEFINE_IN_ASSEMBLY(name, instructions)                                                                      \
    __asm__(".pushsection .text\n.globl " #name "\n.type " #name ", %function\n.p2align 4\n" #name                     \
            ":\n.cfi_startproc\n" instructions ".cfi_endproc\n.size " #name ", . - " #name "\n.popsection")

typedef struct {
    size_t countdown; /* heap bytes until the next sample */
    uint64_t random;
    uint32_t reallocs;       /* calls of the realloc hook, by which a layer above tells that it was reached */
    uint64_t origin;         /* the stack that started this thread, or 0 */
    uint32_t origin_edition; /* lt_first_edition at that time */
    uint32_t muted;          /* above 0, new heap blocks and mappings belong to a layer that counts them itself */
    uint8_t coarseness;      /* at which `countdown` was drawn */
    uint16_t small_object;   /* the size, plus one, of a Python object that the next malloc must sample */
    bool may_be_vforked;     /* it has called vfork, and has not since been seen to be the parent */
} lt_thread_state;

extern LT_HIDDEN LT_THREAD_LOCAL lt_thread_state lt_thread;

typedef struct {
    uint64_t sample_bytes;
    bool native_stacks;
    bool is_attached; /* by `leaktrace attach` */
} lt_settings_type;

extern LT_HIDDEN lt_settings_type lt_settings;

/* The constructors of other libraries run before the shim's, and may call its hooks. */
static inline bool lt_has_started(void) {
    return lt_settings.sample_bytes != 0;
}

/* Whether this process has a ring. While it has none, hooks only pass their calls on. */
bool lt_active(void);

/* As lt_active, but false in a vfork child, whose descriptors are not the parent's. */
bool lt_active_here(void);

uint64_t lt_now(void);

/* Cheaper, and up to 10 ms behind. */
uint64_t lt_roughly_now(void);

/* Zeroed pages straight from the kernel, committed as they are touched; NULL on failure. */
void *lt_pages(size_t size);
void lt_release_pages(void *pages, size_t size);

/* The C library's own dlsym, whether or not the shim interposes that name. */
typedef void *(*lt_dlsym_type)(void *, const char *);
lt_dlsym_type lt_real_dlsym(void);

/* The definition of `name` that the shim hides, or NULL. Leaves errno alone and no dlerror behind. */
void *lt_next(const char *name);

/* For a shim that was not preloaded, and so has nothing behind it in the loader's order. */
void lt_set_next(void *(*find)(const char *name));

typedef struct {
    const char *name;
    void *address;
} lt_real_entry;

/* The same, typed like the hook that asks. Start-up looks them all up, since dlsym takes the loader's lock. */
#define LT_REAL(function)                                                                                              \
    __extension__({                                                                                                    \
        static lt_real_entry entry_ __attribute__((section("lt_reals"), used, aligned(16))) = {#function, NULL};       \
        void *found_ = __atomic_load_n(&entry_.address, __ATOMIC_RELAXED);                                             \
        if (LT_UNLIKELY(!found_))                                                                                      \
            __atomic_store_n(&entry_.address, found_ = lt_next(#function), __ATOMIC_RELAXED);                          \
        (__typeof__(&function))found_;                                                                                 \
    })

void lt_find_reals(void);

/* What the hook of this name calls through LT_REAL, or NULL if there is none. */
void *lt_hidden_by_hook(const char *name);

#endif
