/* The offsets here are checked on each version by tests/agent/test_holders.py, which names a holder through each. */
#include "agent/holders/attributes.h"

#include "agent/holders/walk.h"
#include "stacks/interpreter.h"
#include "stacks/layout.h"

#define CELL_CONTENT 16

/* The members of PyHeapTypeObject from `as_buffer`. */
typedef struct {
    void *as_buffer[2];
    py_object *name, *slots, *qualified_name;
    const struct shared_keys *keys;
} heap_type_tail;

/* From 3.11. After the indices come pairs of a name and an unused value. */
typedef struct shared_keys {
    ssize_t references;
    uint8_t log2_size, log2_index_bytes, kind;
    uint32_t version;
    ssize_t usable, count;
    char indices[];
} shared_keys;

/* From 3.13, at the end of an instance. */
typedef struct {
    uint8_t capacity, size, embedded, valid;
    py_object *values[];
} inline_values;

enum { OBJECT_MEMBER = 6, REQUIRED_OBJECT_MEMBER = 16 };
enum { MANAGED_VALUES = -32, MANAGED_DICT = -24 };

static const heap_type_tail *tail_of(const py_type *type) {
    ptrdiff_t offset = (const char *)type->as_buffer - (const char *)type;
    return type->flags & PY_HEAP_TYPE && offset > 0 && offset < type->head.type->basic_size ? type->as_buffer : NULL;
}

py_object *lt_own_dict(py_object *object) {
    const py_type *type = object->type;
    ssize_t offset = type->flags & PY_MANAGED_DICT ? MANAGED_DICT : type->dict_offset > 0 ? type->dict_offset : 0;
    py_object *dict = offset ? PY_FIELD(py_object *, object, offset) : NULL;
    return dict && !((uintptr_t)dict & 1) && dict->type->flags & PY_DICT_SUBCLASS ? dict : NULL;
}

/* The values of an instance without a dictionary, in the order of its class's shared keys. */
static py_object *const *values_of(py_object *object, ssize_t *capacity) {
    unsigned version = lt_python_version();
    if (!(object->type->flags & PY_MANAGED_DICT))
        return NULL;
    if (version == 0x030b)
        return PY_FIELD(py_object **, object, MANAGED_VALUES);
    if (version == 0x030c) {
        uintptr_t tagged = PY_FIELD(uintptr_t, object, MANAGED_DICT);
        return tagged & 1 ? (py_object **)(tagged + 1) : NULL;
    }
    const inline_values *own = (const void *)((const char *)object + object->type->basic_size);
    if (!(object->type->flags & PY_INLINE_VALUES) || !own->valid)
        return NULL;
    *capacity = own->capacity < *capacity ? own->capacity : *capacity;
    return own->values;
}

uintptr_t lt_block_of_values(py_object *object) {
    ssize_t unused = 0;
    const uint8_t *values = lt_python_version() < 0x030d ? (const uint8_t *)values_of(object, &unused) : NULL;
    return values ? (uintptr_t)(values - values[-1]) : 0;
}

typedef struct {
    py_object *const *pairs, *const *values;
    ssize_t count;
} shared_attributes;

static shared_attributes shared_attributes_of(py_object *object) {
    const heap_type_tail *tail = lt_python_version() >= 0x030b ? tail_of(object->type) : NULL;
    if (!tail || !tail->keys)
        return (shared_attributes){0};
    ssize_t count = tail->keys->count;
    py_object *const *values = values_of(object, &count);
    py_object *const *pairs = (const void *)(tail->keys->indices + ((size_t)1 << tail->keys->log2_index_bytes));
    return (shared_attributes){pairs, values, values ? count : 0};
}

py_object *lt_attribute(py_object *object, const char *name) {
    shared_attributes shared = shared_attributes_of(object);
    for (ssize_t i = 0; i < shared.count; i++)
        if (lt_str_is(shared.pairs[2 * i], name))
            return shared.values[i];
    return lt_find_name(lt_own_dict(object), name);
}

bool lt_add_attribute_name(lt_text *text, py_object *object, const py_object *value) {
    for (const py_type *type = object->type; type; type = type->base)
        for (const py_member *member = type->members; member && member->name; member++)
            if ((member->type == OBJECT_MEMBER || member->type == REQUIRED_OBJECT_MEMBER) &&
                PY_FIELD(py_object *, object, member->offset) == value) {
                lt_text_add(text, "%s", member->name);
                return true;
            }
    shared_attributes shared = shared_attributes_of(object);
    for (ssize_t i = 0; i < shared.count; i++)
        if (shared.values[i] == value) {
            lt_text_add_str(text, shared.pairs[2 * i]);
            return true;
        }
    return false;
}

py_object *lt_variable_name(uintptr_t frame, const py_object *value) {
    lt_python_local locals[LT_MOST_LOCALS];
    size_t count = lt_python_locals(frame, locals, LT_MOST_LOCALS);
    for (size_t i = 0; i < count; i++)
        if (locals[i].value == value ||
            (lt_is_exactly(locals[i].value, "cell") && PY_FIELD(py_object *, locals[i].value, CELL_CONTENT) == value))
            return locals[i].name;
    return NULL;
}

uintptr_t lt_frame_in(py_object *object) {
    if (lt_is_exactly(object, "frame"))
        return lt_python_frame_of(object);
    if (lt_python_version() < 0x030b || !(lt_is_exactly(object, "generator") || lt_is_exactly(object, "coroutine") ||
                                          lt_is_exactly(object, "async_generator")))
        return 0;
    /* The frame's state stands just before it. */
    size_t offset = lt_python_version() == 0x030b ? 80 : 72;
    return PY_FIELD(int8_t, object, offset - 5) < lt_python.layout.generator_finished ? (uintptr_t)object + offset : 0;
}

static py_object *name_at(py_object *code, uint16_t names_offset, ssize_t index) {
    py_object *names = PY_FIELD(py_object *, code, names_offset);
    return index >= 0 && index < lt_count_items(names) ? lt_item(names, index) : NULL;
}

py_object *lt_free_variable_name(py_object *function, ssize_t index) {
    const lt_layout *layout = &lt_python.layout;
    py_object *code = py.PyFunction_GetCode(function);
    if (!code)
        return NULL;
    /* From 3.11 they are the last of one tuple of all names. */
    uint16_t offset = layout->code_free_names ? layout->code_free_names : layout->code_local_names;
    ssize_t first =
        lt_count_items(PY_FIELD(py_object *, code, offset)) - lt_count_items(py.PyFunction_GetClosure(function));
    return name_at(code, offset, first + index);
}

py_object *lt_default_argument_name(py_object *function, ssize_t index) {
    py_object *code = py.PyFunction_GetCode(function);
    if (!code)
        return NULL;
    const py_member *member = code->type->members;
    while (member->name && strcmp(member->name, "co_argcount") != 0)
        member++;
    if (!member->name)
        return NULL;
    ssize_t first = PY_FIELD(int, code, member->offset) - lt_count_items(py.PyFunction_GetDefaults(function));
    return name_at(code, lt_python.layout.code_local_names, first + index);
}

const char *lt_type_name(const py_type *type) {
    const char *dot = strrchr(type->name, '.');
    return dot ? dot + 1 : type->name;
}

py_object *lt_module_name_of(const py_type *type) {
    py_object *name = type->flags & PY_HEAP_TYPE ? lt_find_name(type->dict, "__module__") : NULL;
    return lt_is_str(name) ? name : NULL;
}

py_object *lt_qualified_name_of(const py_type *type) {
    return tail_of(type) ? tail_of(type)->qualified_name : NULL;
}
