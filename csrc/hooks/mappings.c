/* mmap, munmap and mremap. The collector keeps the ranges. */
#include <errno.h>
#include <link.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/agent.h"
#include "core/ring.h"
#include "hooks/heap.h"
#include "hooks/hooks.h"
#include "hooks/with_stack.h"
#include "stacks/frequent.h"
#include "stacks/stacks.h"

/* The code of the library behind malloc. What it maps is counted as the blocks that it hands out. */
static uintptr_t allocator_start, allocator_size;

static int find_allocator(struct dl_phdr_info *library, size_t size, void *function) {
    (void)size;
    for (int i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *part = &library->dlpi_phdr[i];
        uintptr_t start = library->dlpi_addr + part->p_vaddr;
        if (part->p_type == PT_LOAD && (uintptr_t)function - start < part->p_memsz) {
            allocator_start = start;
            allocator_size = part->p_memsz;
            return 1;
        }
    }
    return 0;
}

void lt_mappings_init(void) {
    dl_iterate_phdr(find_allocator, (void *)lt_heap.malloc);
}

static bool counted_elsewhere(void *caller) {
    return lt_thread.muted || (uintptr_t)caller - allocator_start < allocator_size;
}

static size_t whole_pages(size_t size) {
    size_t page = (size_t)getpagesize();
    return (size + page - 1) & ~(page - 1);
}

static void classify(lt_mapping *mapping, size_t size, int protection, int flags, int descriptor, void *caller) {
    lt_segment segment;
    if (flags & MAP_ANONYMOUS) {
        if (protection != PROT_NONE && !counted_elsewhere(caller))
            mapping->kind = flags & MAP_SHARED ? LT_MAP_SHARED_ANONYMOUS : LT_MAP_ANONYMOUS;
    } else if (lt_mapped_segment(descriptor, size, &segment)) {
        mapping->kind = LT_MAP_SHARED_FILE;
        mapping->device = segment.device;
        mapping->inode = segment.inode;
        mapping->allocated = segment.allocated;
        mapping->file_size = segment.size;
        mapping->links = segment.links;
    }
}

static void record_map(void *address, size_t size, int protection, int flags, int descriptor, off_t offset,
                       void *caller) {
    if (address == MAP_FAILED) {
        if (errno == ENOMEM && protection != PROT_NONE && !counted_elsewhere(caller))
            lt_failure("mmap", "mmap", ENOMEM, size);
        return;
    }
    lt_mapping mapping = {
        .address = (uintptr_t)address, .size = whole_pages(size), .offset = (uint64_t)offset, .label = lt_label()};
    classify(&mapping, size, protection, flags, descriptor, caller);
    if (mapping.kind != LT_MAP_OTHER) {
        mapping.stack = lt_stack_capture_frequent();
        lt_agent_poke();
    }
    if (mapping.kind != LT_MAP_OTHER || flags & MAP_FIXED)
        LT_WRITE(LT_MAP, mapping);
}

/* An allocator may map while it starts up, inside the very lookup of the real function, so until the shim has
 * started these hooks go to the kernel themselves. */
LT_EXPORT void *mmap(void *wanted, size_t size, int protection, int flags, int descriptor, off_t offset) {
    if (!lt_has_started())
        return (void *)syscall(SYS_mmap, wanted, size, (long)protection, (long)flags, (long)descriptor, offset);
    void *address = LT_REAL(mmap)(wanted, size, protection, flags, descriptor, offset);
    if (lt_active())
        record_map(address, size, protection, flags, descriptor, offset, __builtin_return_address(0));
    return address;
}

LT_EXPORT extern __typeof__(mmap64) mmap64 __attribute__((alias("mmap")));

LT_EXPORT int munmap(void *address, size_t size) {
    if (!lt_has_started())
        return (int)syscall(SYS_munmap, address, size);
    /* Recorded first, since another thread may be given the range at once; so leave out a call that will fail. */
    if (size && (uintptr_t)address == whole_pages((uintptr_t)address)) {
        lt_mapping mapping = {.address = (uintptr_t)address, .size = whole_pages(size)};
        LT_WRITE(LT_UNMAP, mapping);
        lt_stacks_before_unmap(mapping.address, size);
    }
    return LT_REAL(munmap)(address, size);
}

LT_EXPORT void *mremap(void *old_address, size_t old_size, size_t size, int flags, ...) {
    va_list arguments;
    va_start(arguments, flags);
    void *wanted = flags & ~MREMAP_MAYMOVE ? va_arg(arguments, void *) : NULL;
    va_end(arguments);
    if (!lt_has_started())
        return (void *)syscall(SYS_mremap, old_address, old_size, size, (long)flags, wanted);
    void *address = LT_REAL(mremap)(old_address, old_size, size, flags, wanted);
    if (address != MAP_FAILED) {
        lt_mapping mapping = {.address = (uintptr_t)address,
                              .size = whole_pages(size),
                              .old_address = (uintptr_t)old_address,
                              .old_size = whole_pages(old_size)};
        LT_WRITE(LT_REMAP, mapping);
    }
    return address;
}
