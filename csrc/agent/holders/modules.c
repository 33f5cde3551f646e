#include "agent/holders/modules.h"

#include "agent/frames.h"
#include "agent/holders/attributes.h"
#include "agent/holders/objects.h"

#define MOST_MODULES 16384
#define MOST_USERS 1000
#define SLOTS (2 * MOST_MODULES)

/* Modules are numbered from 1, and 0 is none. */
typedef struct {
    uint64_t name;
    uint32_t position; /* for PyDict_Next */
    uint16_t next;     /* of its set */
    bool is_users, is_present;
    const void *key, *address; /* only compared */
} module;

typedef struct {
    uint16_t first, last, size;
} chain;

typedef struct {
    size_t length, count;
    chain sets[LT_LIBRARIES + 1];
    uint16_t by_name[SLOTS];
    uint16_t by_key[SLOTS]; /* a guess, which saves reading the name */
    module modules[MOST_MODULES];
} catalogue;

static catalogue *known;
static bool stale;

static uint64_t hash_of(const char *name) {
    return lt_hash_chars(name, strlen(name));
}

static bool is_script(uint64_t name) {
    return name == hash_of("__main__") || name == hash_of("__mp_main__");
}

static uint16_t *slot_of(uint64_t name) {
    for (uint64_t i = name;; i++) {
        uint16_t *slot = &known->by_name[i % SLOTS];
        if (!*slot || known->modules[*slot].name == name)
            return slot;
    }
}

static void join(chain *set, uint16_t number) {
    *(set->size++ ? &known->modules[set->last].next : &set->first) = number;
    set->last = number;
}

static bool is_users_file(py_object *file) {
    LT_TEXT(name, LT_LONGEST_FILE);
    lt_text_add_str(&name, file);
    return lt_ends_with(&name, ".py") && lt_author_of(file) == LT_USERS;
}

/* The number of the module of this name, which is added if it is new. */
static uint16_t number_of(py_object *key, py_object *object) {
    LT_TEXT(name, LT_LONGEST_NAME);
    lt_text_add_str(&name, key);
    uint64_t hash = hash_of(name.chars);
    if (*slot_of(hash) || !name.length || lt_starts_with(name.chars, "_leaktrace_") || known->count + 1 == MOST_MODULES)
        return *slot_of(hash);
    uint16_t number = *slot_of(hash) = (uint16_t)++known->count;
    bool is_users =
        known->sets[LT_USERS_OWN].size < MOST_USERS && is_users_file(lt_find_name(lt_own_dict(object), "__file__"));
    known->modules[number] = (module){.name = hash, .is_users = is_users};
    join(&known->sets[is_script(hash) ? LT_SCRIPTS : is_users ? LT_USERS_OWN : LT_LIBRARIES], number);
    return number;
}

/* Reads only the modules that are new: reading all would cost as much as several searches. */
static void locate(py_object *key, py_object *object, ssize_t position) {
    uint16_t *guess = &known->by_key[lt_hash_address(key) % SLOTS];
    if (known->modules[*guess].key != key || known->modules[*guess].address != object)
        *guess = number_of(key, object);
    if (!*guess)
        return;
    module *module = &known->modules[*guess];
    module->key = key;
    module->address = object;
    module->position = (uint32_t)position;
    module->is_present = true;
}

size_t lt_modules_count(void) {
    return (size_t)py.PyDict_Size(py.PyImport_GetModuleDict());
}

bool lt_modules_refresh(void) {
    if (known && !stale && known->length == lt_modules_count())
        return true;
    if (!known && !(known = lt_pages(sizeof *known)))
        return false;
    for (size_t number = 1; number <= known->count; number++)
        known->modules[number].is_present = false;
    known->length = lt_modules_count();
    stale = false;
    py_object *modules = py.PyImport_GetModuleDict(), *key, *object;
    for (ssize_t position = 0; py.PyDict_Next(modules, &position, &key, &object);)
        locate(key, object, position - 1);
    return true;
}

static py_object *globals_of(uint16_t number) {
    const module *module = &known->modules[number];
    ssize_t position = module->position;
    py_object *key, *object;
    if (!module->is_present)
        return NULL;
    if (py.PyDict_Next(py.PyImport_GetModuleDict(), &position, &key, &object) && object == module->address)
        return lt_own_dict(object);
    stale = true;
    return NULL;
}

bool lt_is_users_module(py_object *name) {
    uint64_t hash = name ? lt_hash_str(name) : 0;
    return hash && (is_script(hash) || known->modules[*slot_of(hash)].is_users);
}

py_object *lt_module_named(py_object *name) {
    return globals_of(*slot_of(lt_hash_str(name)));
}

void lt_each_module(lt_module_set set, void (*callback)(py_object *globals)) {
    for (uint16_t number = known->sets[set].first; number; number = known->modules[number].next) {
        py_object *globals = globals_of(number);
        if (globals)
            callback(globals);
    }
}
