#include "linking/rebind.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "linking/lookup.h"
#include "linking/relocations.h"

#define MOST_PAUSES 100 /* of a millisecond, for another thread that is storing */

static bool (*wanted)(const char *name); /* NULL while the hooks are not bound */
static const struct link_map *shim;

/* The loader's counts at the last pass, and the libraries that passes have seen since one was last closed. */
static struct counts {
    unsigned long long opened, closed;
} passed;
static const struct link_map *seen[4096];

/* A lookup in the shim's own GNU hash table. dlsym would build an error message for each of a framework's 100,000
 * other names. */
static void *hook_named(const char *name) {
    static const uint32_t *table;
    static const ElfW(Sym) * symbols;
    static const char *names;
    if (!names) {
        table = lt_dynamic_table(shim, DT_GNU_HASH), symbols = lt_dynamic_table(shim, DT_SYMTAB);
        names = lt_dynamic_table(shim, DT_STRTAB);
    }
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    const uint32_t *buckets = table + 4 + 2 * table[2], *chain = buckets + table[0] - table[1];
    for (uint32_t index = buckets[hash % table[0]]; index; index = chain[index] & 1 ? 0 : index + 1)
        if ((chain[index] | 1) == (hash | 1) && strcmp(names + symbols[index].st_name, name) == 0)
            return ELF64_ST_TYPE(symbols[index].st_info) == STT_FUNC ? (void *)(shim->l_addr + symbols[index].st_value)
                                                                     : NULL;
    return NULL;
}

static void *global_definition(const char *name) {
    static void *program;
    program = program ? program : dlopen(NULL, RTLD_LAZY);
    void *found = lt_behind_stub(lt_real_dlsym()(program, name), name);
    return lt_in_shim(found) ? NULL : found;
}

/* A preloaded library comes before the C library in the loader's list. */
bool lt_notice_late_load(void) {
    const struct link_map *own = shim ? NULL : lt_library_at((void *)lt_notice_late_load);
    for (const struct link_map *earlier = own; earlier && !shim; earlier = earlier->l_prev)
        if (strstr(earlier->l_name, "/libc.so.")) {
            shim = own;
            lt_set_next(global_definition);
        }
    return shim != NULL;
}

static void *without_hook(const lt_slot *slot) {
    void *hidden = lt_hidden_by_hook(slot->name);
    return hidden ? hidden : lt_visible_definition(slot->name, (uintptr_t)slot->library->l_ld);
}

/* The loader will bind it at its first call, and until then it points into its own library. If that library's own
 * dependencies have another definition, nothing tells which it will get: it may have been opened with RTLD_DEEPBIND. */
static bool will_be_bound_to(const lt_slot *slot, void *usual) {
    const struct link_map *library = slot->library;
    if (slot->type != LT_CALL_IN_GOT || lt_library_at(*slot->place) != library)
        return false;
    void *nearest = *library->l_name ? lt_real_dlsym()((void *)library, slot->name) : NULL;
    return !nearest || nearest == usual;
}

/* A slot that is bound to some other definition stays so. */
static void bind(const lt_slot *slot) {
    void *hook = hook_named(slot->name), *now = *slot->place;
    if (!hook || !now || now == hook || !wanted(slot->name))
        return;
    void *usual = without_hook(slot);
    if (usual && (now == usual || will_be_bound_to(slot, usual)))
        lt_store_in_slot(slot->place, hook);
}

static void unbind(const lt_slot *slot) {
    void *usual = lt_in_shim(*slot->place) && hook_named(slot->name) ? without_hook(slot) : NULL;
    if (usual)
        lt_store_in_slot(slot->place, usual);
}

/* Opening it waits for a thread that is still loading it, and keeps it loaded meanwhile. */
static void *pass_over(const char *path, const void *callback) {
    const struct link_map *library = dlopen(*path ? path : NULL, RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        return NULL;
    const struct link_map **memo = &seen[lt_mix(0, (uintptr_t)library) % LT_COUNT(seen)];
    if (*memo != library)
        lt_each_slot(library, (void (*)(const lt_slot *))callback);
    *memo = library;
    dlclose((void *)library);
    return NULL;
}

static int read_counts(struct dl_phdr_info *module, size_t size, void *counts) {
    (void)size;
    *(struct counts *)counts = (struct counts){module->dlpi_adds, module->dlpi_subs};
    return 1;
}

static void pass(void (*callback)(const lt_slot *), bool over_all) {
    struct counts now;
    dl_iterate_phdr(read_counts, &now);
    if (!over_all && now.opened == passed.opened)
        return;
    if (over_all || now.closed != passed.closed)
        memset(seen, 0, sizeof seen);
    int saved = errno;
    lt_thread.muted++;
    lt_find_in_libraries(pass_over, (const void *)callback);
    dlerror();
    lt_thread.muted--;
    errno = saved;
    passed = now;
}

static void switch_to(bool (*is_wanted)(const char *name)) {
    for (int pauses = 0; !lt_begin_storing(); pauses++) {
        if (pauses == MOST_PAUSES)
            return;
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 1000000}, NULL);
    }
    __atomic_store_n(&wanted, is_wanted, __ATOMIC_RELEASE);
    pass(is_wanted ? bind : unbind, true);
    lt_end_storing();
}

void lt_bind_hooks(bool (*is_wanted)(const char *name)) {
    LT_ASSERT(shim && is_wanted);
    switch_to(is_wanted);
}

void lt_unbind_hooks(void) {
    if (wanted)
        switch_to(NULL);
}

void lt_bind_new_libraries(void) {
    if (LT_LIKELY(!__atomic_load_n(&wanted, __ATOMIC_RELAXED)) || !lt_active() || !lt_begin_storing())
        return;
    if (wanted)
        pass(bind, false);
    lt_end_storing();
}

void *lt_bound_hook(const char *name) {
    return __atomic_load_n(&wanted, __ATOMIC_ACQUIRE) ? hook_named(name) : NULL;
}
