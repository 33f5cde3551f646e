/* Drops the samples that only CPython's cache of attribute look-ups keeps.
 *
 * From 3.10 that cache files a name under its address, and holds it until another needs the entry. A name that is made
 * for one look-up, as by `getattr(x, f"layer{i}")` or PyObject_GetAttrString, comes from a pool at a recent address and
 * so soon gives way. One that was sampled lies elsewhere and stays, each counting for a whole interval: up to a GiB. */
#include "agent/interpreter_state.h"
#include "agent/turns.h"
#include "core/blocks.h"
#include "core/filter.h"
#include "stacks/interpreter.h"
#include "stacks/memory.h"

#define FIRST_VERSION 0x030a
#define ENTRIES 4096

typedef struct {
    unsigned version; /* of the type; 0 in an unused entry */
    const py_object *name, *value;
} entry;

static const entry *cache;

static size_t index_of(unsigned version, const py_object *name) {
    return (version ^ (uintptr_t)name >> 3) % ENTRIES;
}

/* From 3.13, the look-up that gives a type its version is filed under version 0. */
static bool is_cache(const entry *first) {
    if (!lt_readable((uintptr_t)first, ENTRIES * sizeof *first))
        return false;
    for (size_t i = 0; i < ENTRIES; i++)
        if (first[i].version && index_of(first[i].version, first[i].name) != i && index_of(0, first[i].name) != i)
            return false;
    return true;
}

static const entry *first_beside(uintptr_t at) {
    const entry *one = (const entry *)at;
    return one - index_of(one->version, one->name);
}

static bool is_entry_of(uintptr_t at, const py_object *name) {
    const entry *one = (const entry *)at;
    return one->name == name && one->version && is_cache(first_beside(at));
}

void lt_type_cache_begin(void) {
    static bool tried; /* a forked child has the same one */
    if (tried || lt_python_version() < FIRST_VERSION)
        return;
    tried = true;
    py_object *name = py.PyUnicode_InternFromString("leaktrace's probe");
    if (!name) {
        py.PyErr_Clear();
        return;
    }
    for (int times = 0; times < 2; times++) { /* the first may be filed under version 0 */
        py.Py_DecRef(py.PyObject_GetAttr(py.none, name));
        py.PyErr_Clear();
    }
    uintptr_t at = lt_find_in_interpreter(sizeof(entry), is_entry_of, name);
    cache = at ? first_beside(at) : NULL;
    py.Py_DecRef(name);
}

static bool is_only_in_cache(const py_object *name) {
    ssize_t entries = 0;
    for (const entry *one = cache; one < cache + ENTRIES; one++)
        entries += one->name == name;
    return entries == name->references;
}

void lt_forget_cached_names(void) {
    /* Where every block is recorded, each counts for its own size. */
    for (const entry *one = cache; cache && lt_settings.sample_bytes > 1 && one < cache + ENTRIES; one++) {
        uintptr_t address = (uintptr_t)one->name;
        lt_block block;
        if (one->version && lt_maybe_live((void *)address) &&
            lt_block_find(address, LT_HEAP_ACCOUNT, LT_MATCH_EXACT, &block) && is_only_in_cache(one->name))
            lt_block_remove(address, LT_HEAP_ACCOUNT, LT_MATCH_EXACT, NULL);
    }
}
