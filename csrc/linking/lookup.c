#include "linking/lookup.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "linking/relocations.h"

extern LT_HIDDEN const char __ehdr_start[], _end[];

bool lt_in_shim(const void *address) {
    return (uintptr_t)address >= (uintptr_t)__ehdr_start && (uintptr_t)address < (uintptr_t)_end;
}

/* The handle is never closed: a definition that has been remembered must stay loaded. */
static void *definition_from(const char *path, const void *name) {
    void *library = path && *path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *found = library ? lt_real_dlsym()(library, name) : NULL;
    if (found && !lt_in_shim(found))
        return found;
    if (library)
        dlclose(library);
    dlerror();
    return NULL;
}

void *lt_definition_beside(const char *name, uintptr_t address) {
    int error = errno;
    lt_thread.muted++;
    const struct link_map *library = lt_library_at((void *)address);
    void *found = library ? definition_from(library->l_name, name) : NULL;
    lt_thread.muted--;
    errno = error;
    return found;
}

void *lt_visible_definition(const char *name, uintptr_t caller) {
    void *global = lt_next(name);
    return global ? global : lt_definition_beside(name, caller);
}

typedef struct {
    size_t skip;
    char path[PATH_MAX];
} module_query;

static int copy_path(struct dl_phdr_info *module, size_t size, void *context) {
    (void)size;
    module_query *query = context;
    if (query->skip--)
        return 0;
    snprintf(query->path, sizeof query->path, "%s", module->dlpi_name);
    return 1;
}

/* One path is copied at a time, because dlopen inside dl_iterate_phdr would take the loader's two locks in the wrong
 * order. */
void *lt_find_in_libraries(void *(*visit)(const char *path, const void *context), const void *context) {
    void *found = NULL;
    module_query query;
    for (size_t index = 0; !found; index++) {
        query.skip = index;
        if (!dl_iterate_phdr(copy_path, &query))
            break;
        found = visit(query.path, context);
    }
    return found;
}

static void *own_definition(const char *path, const void *name) {
    struct link_map *library = *path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!library)
        return NULL;
    void *found = lt_real_dlsym()(library, name);
    found = found && lt_library_at(found) == library ? found : NULL;
    dlclose(library);
    return found;
}

void *lt_behind_stub(void *found, const char *name) {
    Dl_info unused;
    const ElfW(Sym) *symbol = NULL;
    if (!found || !dladdr1(found, &unused, (void **)&symbol, RTLD_DL_SYMENT) || !symbol ||
        symbol->st_shndx != SHN_UNDEF)
        return found;
    lt_thread.muted++;
    found = lt_find_in_libraries(own_definition, name);
    lt_thread.muted--;
    return found;
}

/* For a caller that does not name the library that it uses, or that was reached by a tail call. */
static LT_SLOW void *any_definition(const char *name) {
    return lt_find_in_libraries(definition_from, name);
}

static void find_extent(uintptr_t address, uintptr_t *start, uintptr_t *size) {
    Dl_info module;
    struct link_map *map;
    *start = address, *size = 1;
    if (!dladdr1((void *)address, &module, (void **)&map, RTLD_DL_LINKMAP) || memcmp(module.dli_fbase, ELFMAG, SELFMAG))
        return;
    const ElfW(Ehdr) *header = module.dli_fbase;
    const ElfW(Phdr) *segments = (const void *)((const char *)header + header->e_phoff);
    /* patchelf moves the program headers away from the first page, where the offset no longer finds them. */
    if (header->e_phoff + header->e_phnum * sizeof *segments > 4096)
        return;
    for (size_t i = 0; i < header->e_phnum; i++)
        if (segments[i].p_type == PT_LOAD && address - map->l_addr - segments[i].p_vaddr < segments[i].p_memsz)
            *start = map->l_addr + segments[i].p_vaddr, *size = segments[i].p_memsz;
}

LT_SLOW void *lt_bind_caller(lt_symbol *symbol, uintptr_t caller) {
    const lt_caller_binding *first = symbol->callers;
    void *usual = __atomic_load_n(&first->size, __ATOMIC_ACQUIRE) ? first->definition : NULL;
    if (usual && __atomic_load_n(&symbol->claimed, __ATOMIC_RELAXED) >= LT_COUNT(symbol->callers))
        return usual;
    int error = errno;
    lt_thread.muted++;
    void *found = lt_visible_definition(symbol->name, caller);
    if (!found)
        found = usual ? usual : any_definition(symbol->name);
    unsigned slot = found ? __atomic_fetch_add(&symbol->claimed, 1, __ATOMIC_RELAXED) : UINT_MAX;
    if (slot < LT_COUNT(symbol->callers)) {
        lt_caller_binding *binding = &symbol->callers[slot];
        uintptr_t size;
        lt_definition_beside(symbol->name, (uintptr_t)found); /* keeps its library loaded */
        binding->definition = found;
        find_extent(caller, &binding->start, &size);
        __atomic_store_n(&binding->size, size, __ATOMIC_RELEASE);
    }
    lt_thread.muted--;
    errno = error;
    return found;
}

void lt_undefined(const char *name) {
    dprintf(STDERR_FILENO, "symbol lookup error: undefined symbol: %s\n", name);
    _exit(127);
}
