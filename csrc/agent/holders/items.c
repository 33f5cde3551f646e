/* The offsets here are checked on each version by tests/agent/test_holders.py. */
#include "agent/holders/items.h"

#include "stacks/interpreter.h"
#include "stacks/layout.h"

#define DEQUE_BLOCK 64
#define LOOK_AHEAD 8 /* a walk spends its time waiting for memory */

typedef struct deque_block {
    struct deque_block *left;
    py_object *items[DEQUE_BLOCK];
    struct deque_block *right;
} deque_block;

typedef struct {
    py_object head;
    ssize_t length;
    deque_block *left, *right;
    ssize_t left_index, right_index, state, most;
} deque;

typedef struct {
    py_object head;
    ssize_t filled, length, mask;
    struct {
        py_object *key;
        ssize_t hash; /* -1 where a key was removed */
    } *table;
} set;

enum { ARRAY_TYPE = 56, TYPE_KIND = 24, ARRAY_FLAGS = 64, CONTIGUOUS = 3, OWNS_DATA = 4 };

/* A view's elements are its base's. */
static bool has_objects(py_object *array) {
    int flags = PY_FIELD(int, array, ARRAY_FLAGS);
    return flags & OWNS_DATA && flags & CONTIGUOUS &&
           PY_FIELD(char, PY_FIELD(void *, array, ARRAY_TYPE), TYPE_KIND) == 'O';
}

size_t lt_slots_of(py_object *object, const lt_object_layout *layout) {
    if (layout->kind == LT_ARRAY)
        return has_objects(object) ? lt_length_of(object) : 0;
    size_t length = layout->kind >= LT_DICT ? PY_FIELD(size_t, object, layout->length) : 0;
    return layout->kind == LT_SET && length ? (size_t)((set *)object)->mask + 1 : length;
}

static size_t each_in_row(py_object *const *row, lt_edge edge, size_t first, size_t end, const lt_item_callbacks *to) {
    for (size_t i = end; i-- > first;) {
        if (i >= first + LOOK_AHEAD)
            __builtin_prefetch(row[i - LOOK_AHEAD]);
        if (row[i] && !to->item(row[i], edge, (void *)i, to->context))
            return end - i;
    }
    return end - first;
}

/* Positions count removed entries too, so the last slice goes on to the end of the table. */
static size_t each_in_dict(py_object *dict, size_t first, size_t end, const lt_item_callbacks *to) {
    bool is_last = end == lt_length_of(dict);
    py_object *key, *value;
    ssize_t position = (ssize_t)first;
    while (py.PyDict_Next(dict, &position, &key, &value) && (is_last || (size_t)position <= end)) {
        __builtin_prefetch(value);
        if (!to->item(key, LT_MEMBER, NULL, to->context) || !to->item(value, LT_KEY, key, to->context))
            return ((size_t)position < end ? (size_t)position : end) - first;
    }
    return end - first;
}

static size_t each_in_set(const set *set, size_t first, size_t end, const lt_item_callbacks *to) {
    for (size_t i = first; i < end; i++)
        if (set->table[i].key && set->table[i].hash != -1 && !to->item(set->table[i].key, LT_MEMBER, NULL, to->context))
            return i + 1 - first;
    return end - first;
}

static size_t each_in_deque(const deque *deque, size_t first, size_t end, const lt_item_callbacks *to) {
    const deque_block *block = deque->right;
    ssize_t place = deque->right_index - (deque->length - (ssize_t)end);
    for (size_t i = end; i-- > first; place--) {
        for (; place < 0; place += DEQUE_BLOCK)
            to->block((uintptr_t)(block = block->left), to->context);
        if (!to->item(block->items[place], LT_INDEX, (void *)i, to->context))
            return end - i;
    }
    return end - first;
}

size_t lt_each_item(py_object *container, size_t first, size_t end, const lt_item_callbacks *to) {
    const lt_object_layout *layout = lt_traits_of(container).layout;
    if (layout->kind == LT_DICT)
        return each_in_dict(container, first, end, to);
    if (layout->kind == LT_SET)
        return each_in_set((set *)container, first, end, to);
    if (layout->kind == LT_DEQUE)
        return each_in_deque((deque *)container, first, end, to);
    py_object *const *row = layout->data ? PY_FIELD(py_object **, container, layout->data)
                                         : &PY_FIELD(py_object *, container, lt_python.layout.tuple_items);
    return each_in_row(row, layout->kind == LT_ARRAY ? LT_MEMBER : LT_INDEX, first, end, to);
}

long long lt_capacity_of(py_object *object) {
    enum { CACHE_MOST = 96 };
    lt_traits traits = lt_traits_of(object);
    if (traits.layout->kind == LT_DEQUE)
        return ((deque *)object)->most;
    if (traits.layout->kind == LT_CACHE)
        return PY_FIELD(ssize_t, object, CACHE_MOST);
    long long most = traits.handle && traits.handle->kind == LT_BOUND_HANDLE ? lt_handle_of(object, traits.handle) : 0;
    return most > 0 ? most : -1;
}
