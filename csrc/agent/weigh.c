/* Looks up what a holder's newest items keep alive in the live set. Few blocks are sampled, so it takes many items. */
#include <dlfcn.h>

#include "agent/native.h"
#include "agent/walk.h"
#include "core/blocks.h"
#include "core/filter.h"

#define MOST_OBJECTS (1u << 15)
#define MOST_EDGES (1u << 17)
#define MOST_LEAVES 200 /* of each kind that Python must look at */
#define SAMPLED_INNER 16
#define FILE_NUMBER 16

enum { BLOCKS, TENSORS, ADDRESSES, DESCRIPTORS, TYPES, RESULTS };

typedef struct {
    py_object *holder;
    size_t gc_header;
    py_object *results[RESULTS];
    const void **seen; /* a set of addresses, with twice MOST_OBJECTS slots */
    py_object **queue;
    size_t seen_count, queued, done, edges, items, wanted;
    const py_type *last_type;
} scales;

static bool is_new(scales *state, const void *address) {
    for (size_t i = lt_hash_address(address); state->seen_count < MOST_OBJECTS; i++) {
        const void **slot = &state->seen[i % (2 * MOST_OBJECTS)];
        if (*slot == address)
            return false;
        if (!*slot) {
            *slot = address;
            state->seen_count++;
            return true;
        }
    }
    return false;
}

static bool append_number(py_object *list, uint64_t number) {
    return lt_append_new(list, py.PyLong_FromUnsignedLongLong(number));
}

static void append_block(py_object *list, uintptr_t address) {
    lt_block block;
    if (!lt_maybe_live((void *)address) ||
        !lt_block_find(address, LT_HEAP_ACCOUNT, LT_ACCOUNT(0, LT_RESERVED, 0, 0), &block))
        return;
    append_number(list, block.stack);
    append_number(list, LT_ACCOUNT_RESOURCE(block.account));
    append_number(list, block.size);
    append_number(list, block.coarseness == LT_EXACT ? 0 : lt_settings.sample_bytes << block.coarseness);
}

/* The collector's links, and from 3.11 an instance's dictionary and weak references, lie before the object. */
static uintptr_t start_of_block(const scales *state, const py_object *object) {
    unsigned long flags = object->type->flags;
    return (uintptr_t)object - (flags & PY_HAVE_GC ? state->gc_header : 0) -
           (flags & PY_MANAGED_DICT_OR_WEAKREF ? 2 * sizeof(void *) : 0);
}

static bool has_room(const scales *state, int result) {
    return py.PyList_Size(state->results[result]) < MOST_LEAVES;
}

static int enqueue(py_object *object, void *context) {
    scales *state = context;
    const lt_object_layout *layout = lt_layout_of(object);
    bool shared = layout->kind == LT_SKIPPED || layout->kind == LT_CLASS ||
                  (layout->kind == LT_DICT && lt_is_globals(object)) || lt_reached_elsewhere(object, state->holder);
    if (!shared && is_new(state, object))
        state->queue[state->queued++] = object;
    return ++state->edges > MOST_EDGES || state->seen_count >= MOST_OBJECTS;
}

static void weigh_object(scales *state, py_object *object) {
    const lt_object_layout *layout = lt_layout_of(object);
    uintptr_t data = layout->data ? PY_FIELD(uintptr_t, object, layout->data) : 0;
    /* A view's data is its base's. */
    bool owns_data = layout->kind != LT_ARRAY || !PY_FIELD(void *, object, layout->child) ||
                     lt_layout_of(PY_FIELD(py_object *, object, layout->child))->kind == LT_PLAIN;
    append_block(state->results[BLOCKS], start_of_block(state, object));
    if (layout->kind == LT_MAPPING && data && has_room(state, ADDRESSES))
        append_number(state->results[ADDRESSES], data);
    else if (data && owns_data && (layout->kind != LT_ARRAY || is_new(state, (void *)data)))
        append_block(state->results[BLOCKS], data);
    if (layout->kind == LT_FILE && PY_FIELD(int, object, FILE_NUMBER) >= 0 && has_room(state, DESCRIPTORS))
        append_number(state->results[DESCRIPTORS], PY_FIELD(int, object, FILE_NUMBER));
    if (layout->kind == LT_PLAIN && object->type != state->last_type && has_room(state, TYPES) &&
        is_new(state, state->last_type = object->type))
        py.PyList_Append(state->results[TYPES], &object->type->head);
    if (layout->kind != LT_TENSOR)
        lt_each_referent(object, layout, enqueue, state);
    else if (has_room(state, TENSORS))
        py.PyList_Append(state->results[TENSORS], object);
}

static void weigh_queued(scales *state) {
    while (state->done < state->queued)
        weigh_object(state, state->queue[state->done++]);
}

/* Returns non-zero when no further item is wanted, or there is no room for one. */
static int weigh_item(py_object *item, void *context) {
    scales *state = context;
    if (lt_layout_of(item)->kind == LT_CLASS)
        return 0; /* a subclass's tp_traverse reports the class itself */
    state->items += !lt_reached_elsewhere(item, state->holder);
    bool full = enqueue(item, state);
    weigh_queued(state);
    return full || state->items >= state->wanted || state->seen_count >= MOST_OBJECTS || !has_room(state, TENSORS) ||
           !has_room(state, ADDRESSES) || !has_room(state, DESCRIPTORS);
}

static void weigh_newest(scales *state, py_object *container, size_t wanted) {
    const lt_object_layout *layout = lt_layout_of(container);
    size_t length = lt_length_of(container, layout);
    state->wanted = state->items + wanted;
    if (layout->kind != LT_DICT) {
        lt_each_referent(container, layout, weigh_item, state); /* a list reports its last items first */
        return;
    }
    py_object *key, *value;
    for (ssize_t i = length > wanted ? length - wanted : 0; py.PyDict_Next(container, &i, &key, &value);) {
        enqueue(key, state);
        if (weigh_item(value, state))
            return;
    }
}

typedef struct {
    scales *state;
    size_t wanted_each, edges;
} inner_containers;

static int weigh_inner(py_object *object, void *context) {
    inner_containers *inner = context;
    if (lt_is_container(lt_layout_of(object)))
        weigh_newest(inner->state, object, inner->wanted_each);
    return ++inner->edges >= 2 * SAMPLED_INNER;
}

static void weigh_holder(scales *state, size_t wanted, bool nested) {
    const lt_object_layout *layout = lt_layout_of(state->holder);
    size_t length = lt_length_of(state->holder, layout);
    if (!lt_is_container(layout)) {
        weigh_object(state, state->holder);
        weigh_queued(state);
        state->items = length;
    } else if (nested && length) {
        inner_containers inner = {state, wanted / (length < SAMPLED_INNER ? length : SAMPLED_INNER) + 1, 0};
        lt_each_referent(state->holder, layout, weigh_inner, &inner);
    } else {
        weigh_newest(state, state->holder, wanted);
    }
}

py_object *lt_native_weigh(py_object *module, py_object *arguments) {
    (void)module;
    scales state = {0};
    py_object *tensor_types, **results = state.results;
    size_t wanted, bytes = 3 * MOST_OBJECTS * sizeof(void *);
    int nested;
    /* The caller makes the lists, since making one may start a collection. */
    if (!py.PyArg_ParseTuple(arguments, "OkpkO(OOOOO)", &state.holder, &wanted, &nested, &state.gc_header,
                             &tensor_types, &results[0], &results[1], &results[2], &results[3], &results[4]))
        return NULL;
    if (!(state.seen = lt_pages(bytes)))
        return py.PyErr_NoMemory();
    state.queue = (py_object **)(state.seen + 2 * MOST_OBJECTS);
    lt_objects_begin(tensor_types);
    is_new(&state, state.holder);
    weigh_holder(&state, wanted, nested);
    lt_release_pages(state.seen, bytes);
    return py.PyErr_Occurred() ? NULL : py.PyLong_FromUnsignedLongLong(state.items);
}

py_object *lt_native_find_block(py_object *module, py_object *arguments) {
    (void)module;
    unsigned long address;
    py_object *blocks;
    if (!py.PyArg_ParseTuple(arguments, "kO", &address, &blocks))
        return NULL;
    append_block(blocks, address);
    return py.PyErr_Occurred() ? NULL : PY_NONE;
}

py_object *lt_native_length(py_object *module, py_object *object) {
    (void)module;
    lt_objects_forget_types();
    return py.PyLong_FromUnsignedLongLong(lt_length_of(object, lt_layout_of(object)));
}

py_object *lt_native_library_of(py_object *module, py_object *object) {
    (void)module;
    Dl_info found;
    return py.Py_BuildValue("y", dladdr(object, &found) && found.dli_fname ? found.dli_fname : "");
}

py_object *lt_native_release(py_object *module, py_object *object) {
    (void)module;
    py.Py_DecRef(object);
    return PY_NONE;
}
