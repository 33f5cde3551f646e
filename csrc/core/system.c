/* The shim's own use of the kernel and the loader, clear of its hooks. */
#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "core/shim.h"

LT_THREAD_LOCAL lt_thread_state lt_thread;
lt_settings_type lt_settings;

/* The linker brackets the section that LT_REAL fills. */
extern LT_HIDDEN __attribute__((weak)) lt_real_entry __start_lt_reals[], __stop_lt_reals[];

static uint64_t read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

uint64_t lt_now(void) {
    return read_clock(CLOCK_MONOTONIC);
}

uint64_t lt_roughly_now(void) {
    return read_clock(CLOCK_MONOTONIC_COARSE);
}

void *lt_pages(size_t size) {
    int saved = errno;
    void *pages = (void *)syscall(SYS_mmap, NULL, size, (long)(PROT_READ | PROT_WRITE),
                                  (long)(MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE), -1L, 0L);
    errno = saved;
    return pages == MAP_FAILED ? NULL : pages;
}

void lt_release_pages(void *pages, size_t size) {
    LT_ASSERT(pages && (uintptr_t)pages % (uintptr_t)getpagesize() == 0);
    syscall(SYS_munmap, pages, size);
}

lt_dlsym_type lt_real_dlsym(void) {
    static lt_dlsym_type real;
    lt_dlsym_type found = __atomic_load_n(&real, __ATOMIC_RELAXED);
    if (!found) {
        found = (lt_dlsym_type)dlvsym(RTLD_NEXT, "dlsym", LT_GLIBC_BASE);
        __atomic_store_n(&real, found, __ATOMIC_RELAXED);
    }
    return found;
}

static void *(*other_next)(const char *name);

void lt_set_next(void *(*find)(const char *name)) {
    other_next = find;
    lt_find_reals();
}

void *lt_next(const char *name) {
    int saved = errno;
    void *found = other_next ? other_next(name) : lt_real_dlsym()(RTLD_NEXT, name);
    if (!found) {
        /* The second call releases the message that the first returned. */
        dlerror();
        dlerror();
    }
    errno = saved;
    return found;
}

void lt_find_reals(void) {
    for (lt_real_entry *entry = __start_lt_reals; entry < __stop_lt_reals; entry++)
        __atomic_store_n(&entry->address, lt_next(entry->name), __ATOMIC_RELAXED);
}

void *lt_hidden_by_hook(const char *name) {
    for (lt_real_entry *entry = __start_lt_reals; entry < __stop_lt_reals; entry++)
        if (entry->name[0] == name[0] && strcmp(entry->name, name) == 0)
            return __atomic_load_n(&entry->address, __ATOMIC_RELAXED);
    return NULL;
}
