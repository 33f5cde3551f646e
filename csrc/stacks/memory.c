#include "stacks/memory.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LARGEST_RANGE ((size_t)64 << 20)

uintptr_t lt_known_pages[LT_KNOWN_PAGES];

/* Asks the kernel to compare a word and then move no waiters. That has no effect, needs no descriptor,
 * and unlike process_vm_readv it is allowed in every sandbox and emulator. */
static bool kernel_can_read(uintptr_t page) {
    static uint32_t nowhere;
    int saved = errno;
    long result = syscall(SYS_futex, page << LT_PAGE_SHIFT, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0L, &nowhere, 0);
    bool readable = result >= 0 || errno == EAGAIN;
    errno = saved;
    return readable;
}

__attribute__((noinline)) bool lt_probe(uintptr_t address, size_t size) {
    uintptr_t last = address + (size ? size - 1 : 0);
    if (address >> LT_PAGE_SHIFT == 0 || size > LARGEST_RANGE || last < address)
        return false;
    for (uintptr_t page = address >> LT_PAGE_SHIFT; page <= last >> LT_PAGE_SHIFT; page++) {
        uintptr_t *known = &lt_known_pages[page % LT_KNOWN_PAGES];
        if (__atomic_load_n(known, __ATOMIC_RELAXED) == page + 1)
            continue;
        if (!kernel_can_read(page))
            return false;
        __atomic_store_n(known, page + 1, __ATOMIC_RELAXED);
    }
    return true;
}

void lt_forget_pages(uintptr_t address, size_t size) {
    uintptr_t first = address >> LT_PAGE_SHIFT;
    size_t count = size ? ((size - 1) >> LT_PAGE_SHIFT) + 1 : 0;
    for (size_t step = 0; step < count && step < LT_KNOWN_PAGES; step++) {
        uintptr_t *known = &lt_known_pages[(first + step) % LT_KNOWN_PAGES];
        if (__atomic_load_n(known, __ATOMIC_RELAXED) - 1 - first < count)
            __atomic_store_n(known, 0, __ATOMIC_RELAXED);
    }
}
