/* A library may test a weak reference to learn whether a runtime is there, and the loader would bind it to the shim's
 * export. Such references are set back to null: at start-up, and at the first dlsym of a library that was opened later,
 * which is how Python enters an extension. */
#include <errno.h>

#include "devices/dlsym.h"
#include "linking/lookup.h"
#include "linking/relocations.h"

static void unbind(const lt_slot *slot) {
    if (slot->type == LT_ADDRESS_IN_GOT && lt_in_shim(*slot->place) &&
        ELF64_ST_BIND(slot->symbol->st_info) == STB_WEAK && lt_is_borrowed_name(slot->name) &&
        !lt_visible_definition(slot->name, (uintptr_t)slot->library->l_ld))
        lt_store_in_slot(slot->place, NULL);
}

/* A handle is its library's link map. Each is scanned once, unless many others come in between. */
void lt_unbind_weak_references(void *handle) {
    static uint64_t scanned[64];
    const struct link_map *library = handle;
    uint64_t key = lt_mix((uintptr_t)library, (uintptr_t)library->l_ld), *memo = &scanned[key >> 58];
    if (__atomic_load_n(memo, __ATOMIC_RELAXED) == key || !lt_begin_storing())
        return;
    int error = errno;
    lt_each_slot(library, unbind);
    errno = error;
    __atomic_store_n(memo, key, __ATOMIC_RELAXED);
    lt_end_storing();
}

__attribute__((constructor)) static void unbind_at_start(void) {
    struct link_map *library = lt_library_at((void *)unbind_at_start);
    if (!library)
        return;
    while (library->l_prev)
        library = library->l_prev;
    for (; library; library = library->l_next)
        lt_unbind_weak_references(library);
}
