/* Stands in for the shim's core, so that a test says when to capture and reads each definition from $PROBE_LOG. */
#include "probe.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "core/notes.h"
#include "core/ring.h"
#include "stacks/frequent.h"
#include "stacks/interpreter.h"
#include "stacks/stacks.h"

enum { MARK = 100, NOTICE };

LT_THREAD_LOCAL lt_thread_state lt_thread;
lt_settings_type lt_settings;
static lt_ring_header ring;
static int log_file, to_drop;

static bool log_record(uint32_t kind, const void *fixed, size_t fixed_size, const void *rest, size_t rest_size) {
    uint32_t head[] = {kind, (uint32_t)(fixed_size + rest_size)};
    struct iovec parts[] = {{head, sizeof head}, {(void *)fixed, fixed_size}, {(void *)rest, rest_size}};
    return log_file < 0 || writev(log_file, parts, 3) > 0;
}

bool lt_write(enum lt_kind kind, const void *fixed, size_t fixed_size, const void *rest, size_t rest_size) {
    if (fixed_size + rest_size > LT_MAX_PAYLOAD)
        abort();
    if (to_drop > 0) {
        to_drop--;
        return false;
    }
    return log_record(kind, fixed, fixed_size, rest, rest_size);
}

void lt_notice(const char *kind, const char *message) {
    log_record(NOTICE, kind, strlen(kind) + 1, message, strlen(message));
}

uint64_t lt_now(void) {
    return (uint64_t)time(NULL) * 1000000000;
}

uint64_t lt_roughly_now(void) {
    return lt_now();
}

bool lt_active(void) {
    return true;
}

lt_ring_header *lt_ring(void) {
    return &ring;
}

static const char *false_version(void) {
    return getenv("PROBE_VERSION");
}

/* $PROBE_HIDE names a symbol to leave out, as an older glibc would. $PROBE_VERSION stands for Python's own. */
static void *lookup(void *handle, const char *name) {
    if (false_version() && !strcmp(name, "Py_GetVersion"))
        return false_version;
    const char *hidden = getenv("PROBE_HIDE");
    return hidden && !strcmp(name, hidden) ? NULL : dlsym(handle, name);
}

lt_dlsym_type lt_real_dlsym(void) {
    return lookup;
}

void *lt_next(const char *name) {
    void *volatile found = dlsym(RTLD_NEXT, name);
    return found;
}

__attribute__((constructor)) static void start(void) {
    log_file = open(getenv("PROBE_LOG") ?: "", O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    lt_settings.native_stacks = !getenv("PROBE_NO_NATIVE");
    lt_stacks_init();
    pthread_atfork(NULL, NULL, lt_stacks_after_fork);
}

LT_EXPORT int munmap(void *address, size_t size) {
    lt_stacks_before_unmap((uintptr_t)address, size);
    return (int)syscall(SYS_munmap, address, size);
}

LT_EXPORT uint64_t probe_capture(void) {
    return lt_stack_capture();
}

LT_EXPORT uint64_t probe_mark(const char *label) {
    uint64_t key = lt_stack_capture();
    log_record(MARK, &key, sizeof key, label, strlen(label));
    return key;
}

LT_EXPORT void probe_drop(int count) {
    to_drop = count;
}

LT_EXPORT void probe_set_edition(uint32_t edition) {
    ring.edition = edition;
}

LT_EXPORT uint64_t probe_mark_frequent(const char *label) {
    uint64_t key = lt_stack_capture_frequent();
    log_record(MARK, &key, sizeof key, label, strlen(label));
    return key;
}

LT_EXPORT void probe_set_origin(uint64_t origin) {
    lt_thread.origin = origin;
}

LT_EXPORT size_t probe_locals(const void *frame, lt_python_local *locals, size_t capacity) {
    return lt_python_locals(lt_python_frame_of(frame), locals, capacity);
}
