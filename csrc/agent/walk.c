/* Walks from the job's variables, breadth first, and notes the length of each container on the way.
 * Large containers are only sampled, so the cost does not depend on how many objects are alive. */
#include "agent/walk.h"

#include <time.h>

#include "agent/lengths.h"
#include "agent/native.h"

#define NO_NODE UINT32_MAX
#define LONGEST_NANOSECONDS 30000000
#define MOST_GROWERS 48
#define MOST_NEWCOMERS 24
#define MOST_TENSORS 256
#define TENSORS_PER_ROOT 48
#define SHORTEST_BUFFER 4096
#define SAMPLED_ITEMS 16

typedef struct {
    uint32_t nodes, depth;
} limits;
static const limits near_limits = {1u << 13, 20}, wide_limits = {1u << 16, 9};

typedef struct {
    py_object *object;
    uint32_t parent, last_referrer;
    uint32_t route; /* a hash of the way from the root, which outlasts the object if a variable is rebound */
    uint16_t depth;
    bool is_namespace;
} node;

typedef struct {
    uint32_t node, rises;
    size_t length;
} grower;

static struct {
    bool wide, late;
    limits limits;
    uint64_t deadline;
    node *nodes;
    uint32_t *index; /* by address: a node's number plus one */
    uint32_t count, count_limit;
    grower growers[MOST_GROWERS];
    uint32_t tensors[MOST_TENSORS];
    size_t grower_count, tensor_count, tensor_limit;
} walk;

typedef struct {
    uint32_t parent;
    size_t edges, most_edges;
    size_t inner_items; /* the lengths of the containers among those edges */
} expansion;

/* Not the wall clock: a busy machine would cut every walk short. */
static uint64_t thread_time(void) {
    struct timespec now = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static size_t scratch_bytes(void) {
    return walk.limits.nodes * (sizeof(node) + 2 * sizeof(uint32_t));
}

static uint32_t *slot_of(const py_object *object) {
    size_t mask = 2 * walk.limits.nodes - 1;
    for (size_t i = lt_hash_address(object);; i++) {
        uint32_t *slot = &walk.index[i & mask];
        if (!*slot || walk.nodes[*slot - 1].object == object)
            return slot;
    }
}

static void add(node new) {
    uint32_t *slot = slot_of(new.object);
    if (*slot) {
        walk.nodes[*slot - 1].last_referrer = new.parent;
    } else if (walk.count < walk.count_limit) {
        walk.nodes[walk.count++] = new;
        *slot = walk.count;
    }
}

static bool worth_entering(py_object *object, const lt_object_layout *layout, const node *parent) {
    switch (layout->kind) {
    case LT_SKIPPED:
    case LT_MAPPING:
    case LT_FILE:
    case LT_TRACEBACK: /* its frames would lend their variables' names to what the job still uses */
        return false;
    case LT_CLASS:
        return parent->is_namespace && ((py_type *)object)->flags & PY_HEAP_TYPE;
    case LT_TENSOR:
        return !walk.wide && lt_is_tensor_type(object->type);
    case LT_FUNCTION:
    case LT_ARRAY:
        return !walk.wide;
    case LT_BUFFER:
        return !walk.wide && lt_length_of(object, layout) >= SHORTEST_BUFFER;
    case LT_DICT:
        return lt_length_of(object, layout) && !lt_is_globals(object);
    case LT_LIST:
    case LT_COLLECTION:
        return lt_length_of(object, layout);
    default:
        return object->type->flags & PY_HAVE_GC;
    }
}

static int follow(py_object *object, void *context) {
    expansion *from = context;
    const node *parent = &walk.nodes[from->parent];
    const lt_object_layout *layout = lt_layout_of(object);
    if (lt_is_container(layout))
        from->inner_items += lt_length_of(object, layout);
    if (parent->depth < walk.limits.depth && worth_entering(object, layout, parent))
        add((node){object, from->parent, from->parent, lt_mix(parent->route, from->edges + 1), parent->depth + 1,
                   lt_layout_of(parent->object)->kind == LT_CLASS});
    return ++from->edges >= from->most_edges;
}

/* A walk spends its time waiting for memory, so it asks for several values before it reads one. */
static void follow_values(py_object *dict, expansion *from) {
    py_object *key, *values[SAMPLED_ITEMS];
    size_t count = SAMPLED_ITEMS;
    for (ssize_t position = 0; count == SAMPLED_ITEMS;) {
        for (count = 0; count < SAMPLED_ITEMS && py.PyDict_Next(dict, &position, &key, &values[count]); count++)
            __builtin_prefetch(values[count]);
        for (size_t i = 0; i < count; i++)
            if (follow(values[i], from))
                return;
    }
}

/* Where more have grown than there is room for, those that have grown most often stay. */
static void add_grower(grower new) {
    grower *least = walk.growers;
    if (walk.grower_count < MOST_GROWERS) {
        walk.growers[walk.grower_count++] = new;
        return;
    }
    for (grower *other = walk.growers; other < walk.growers + MOST_GROWERS; other++)
        if (other->rises <= least->rises)
            least = other;
    if (new.rises > least->rises)
        *least = new;
}

static void note_length(uint32_t number, size_t length, const lt_object_layout *layout) {
    const node *at = &walk.nodes[number];
    unsigned rises = layout->kind == LT_ARRAY ? 0 : lt_length_rose(walk.wide, (uintptr_t)at->object, length);
    /* In a list that grows, a route leads to another item each time. */
    bool fixed_route = !walk.wide && lt_layout_of(walk.nodes[at->parent].object)->kind != LT_LIST;
    unsigned rebound = fixed_route ? lt_length_rose(false, at->route, length) : 0;
    if (rises || rebound)
        add_grower((grower){number, rises > rebound ? rises : rebound, length});
}

static void expand(uint32_t number) {
    const node *at = &walk.nodes[number];
    const lt_object_layout *layout = lt_layout_of(at->object);
    size_t length = lt_length_of(at->object, layout);
    if (layout->kind == LT_TENSOR) {
        if (walk.tensor_count < walk.tensor_limit)
            walk.tensors[walk.tensor_count++] = number;
        return;
    }
    bool large = !at->is_namespace && length > (layout->kind == LT_DICT ? 256u : 64u);
    expansion from = {number, .most_edges = large ? SAMPLED_ITEMS : 4096};
    if (layout->kind == LT_DICT) {
        follow_values(at->object, &from);
    } else if (layout->kind != LT_ARRAY && layout->kind != LT_BUFFER) {
        lt_each_referent(at->object, layout, follow, &from);
    }
    /* A fixed number of lists that each grow is one holder. */
    if (length && !at->is_namespace)
        note_length(number, length + from.inner_items * (large ? length / SAMPLED_ITEMS : 1), layout);
}

static void prefetch_contents(py_object *later, py_object *sooner) {
    const lt_object_layout *layout = lt_layout_of(sooner);
    __builtin_prefetch(later);
    if (layout->kind == LT_DICT || layout->kind == LT_LIST)
        for (size_t offset = 0; offset < 256; offset += 64)
            __builtin_prefetch(PY_FIELD(char *, sooner, layout->data) + offset);
}

static void expand_from(uint32_t first) {
    for (uint32_t number = first; number < walk.count; number++) {
        walk.late = walk.late || (number % 512 == 0 && thread_time() > walk.deadline);
        if (walk.late)
            return;
        if (number + 8 < walk.count)
            prefetch_contents(walk.nodes[number + 8].object, walk.nodes[number + 4].object);
        expand(number);
    }
}

/* The roots come in order of preference, and each is finished before the next, so that a container
 * is named after the longest-lived variable that leads to it. */
static void walk_near(py_object *roots, py_object *routes) {
    for (ssize_t i = 0; i < py.PyList_Size(roots) && i < py.PyList_Size(routes); i++) {
        uint32_t first = walk.count, left = walk.limits.nodes - first;
        size_t tensors = walk.tensor_count + TENSORS_PER_ROOT;
        walk.count_limit = first + left / 3;
        walk.tensor_limit = tensors < MOST_TENSORS ? tensors : MOST_TENSORS;
        add((node){py.PyList_GetItem(roots, i), NO_NODE, NO_NODE, lt_hash_address(py.PyList_GetItem(routes, i)), 0,
                   true});
        expand_from(first);
    }
}

static int add_globals(py_object *object, void *unused) {
    (void)unused;
    if (lt_layout_of(object)->kind == LT_DICT && lt_is_globals(object))
        add((node){object, NO_NODE, NO_NODE, 0, 0, true});
    return 0;
}

/* Each package is a list of the names of its modules. */
static void walk_wide(py_object *modules, py_object *packages) {
    ssize_t count = py.PyList_Size(packages);
    for (ssize_t i = 0; i < count; i++) {
        py_object *names = py.PyList_GetItem(packages, i);
        uint32_t first = walk.count;
        walk.count_limit = first + (walk.limits.nodes - first) / (count == 1 ? 1 : 8);
        for (ssize_t j = 0; j < py.PyList_Size(names); j++) {
            py_object *module = py.PyDict_GetItem(modules, py.PyList_GetItem(names, j));
            if (module && lt_layout_of(module)->kind == LT_SKIPPED)
                lt_each_referent(module, lt_layout_of(module), add_globals, NULL);
        }
        expand_from(first);
    }
}

bool lt_append_new(py_object *list, py_object *item) {
    bool done = item && py.PyList_Append(list, item) == 0;
    py.Py_DecRef(item);
    return done;
}

/* Makes no object that the collector tracks: a collection could free what the nodes point to. */
static bool append_chain(py_object *result, uint32_t number, size_t length) {
    bool done = lt_append_new(result, py.PyLong_FromUnsignedLongLong(length)) &&
                lt_append_new(result, py.PyLong_FromUnsignedLongLong(walk.nodes[number].route)) &&
                lt_append_new(result, py.PyLong_FromUnsignedLongLong(walk.nodes[number].depth + 1));
    for (; done && number != NO_NODE; number = walk.nodes[number].parent)
        done = py.PyList_Append(result, walk.nodes[number].object) == 0;
    return done;
}

/* The steadiest growers come first, in case time runs out. Most of those that have risen once never do again. */
static bool append_finds(py_object *result) {
    bool done = true;
    size_t newcomers = 0;
    for (unsigned rises = LT_MOST_RISES; rises; rises--)
        for (const grower *one = walk.growers; one < walk.growers + walk.grower_count; one++)
            if (one->rises == rises && (rises > 1 || newcomers++ < MOST_NEWCOMERS))
                done = done && append_chain(result, one->node, one->length);
    for (size_t i = 0; i < walk.tensor_count; i++)
        done = done && append_chain(result, walk.tensors[i], 0);
    return done;
}

py_object *lt_native_end_walk(py_object *module, py_object *unused) {
    (void)module, (void)unused;
    if (walk.nodes)
        lt_release_pages(walk.nodes, scratch_bytes());
    walk.nodes = NULL;
    return PY_NONE;
}

py_object *lt_native_walk(py_object *module, py_object *arguments) {
    py_object *roots, *routes, *tensor_types, *result;
    int wide;
    if (!py.PyArg_ParseTuple(arguments, "pOOO", &wide, &roots, &routes, &tensor_types) || !(result = py.PyList_New(0)))
        return NULL;
    py.Py_DecRef(lt_native_end_walk(module, NULL));
    walk.wide = wide;
    walk.late = false;
    walk.limits = walk.wide ? wide_limits : near_limits;
    walk.deadline = thread_time() + LONGEST_NANOSECONDS;
    walk.count = walk.grower_count = walk.tensor_count = 0;
    if (!(walk.nodes = lt_pages(scratch_bytes())))
        return result;
    walk.index = (uint32_t *)(walk.nodes + walk.limits.nodes);
    lt_objects_begin(tensor_types);
    if (walk.wide)
        walk_wide(roots, routes);
    else
        walk_near(roots, routes);
    if (append_finds(result))
        return result;
    py.Py_DecRef(result);
    return NULL;
}

static bool leads_through(uint32_t number, const py_object *holder) {
    while (number != NO_NODE && walk.nodes[number].object != holder)
        number = walk.nodes[number].parent;
    return number != NO_NODE;
}

bool lt_reached_elsewhere(const py_object *object, const py_object *holder) {
    uint32_t found = walk.nodes ? *slot_of(object) : 0;
    return found && !(leads_through(found - 1, holder) && leads_through(walk.nodes[found - 1].last_referrer, holder));
}
