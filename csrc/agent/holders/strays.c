#include "agent/holders/strays.h"

#include "agent/holders/marks.h"
#include "agent/holders/walk.h"
#include "stacks/memory.h"

#define GENERATIONS 3
#define MOST_STRAYS (1u << 19)
#define SLOTS (2 * MOST_STRAYS)
#define FLAGS 3 /* the low bits of a link */

/* Each generation is a ring through a head, which is followed by two ints. */
static uintptr_t first_head, head_size;

static struct {
    size_t count;
    py_object *objects[MOST_STRAYS];
    int32_t unexplained[MOST_STRAYS]; /* references */
    uint32_t index[SLOTS];
} *strays;

static uintptr_t link_at(uintptr_t links, size_t which) {
    return lt_load(links + which * sizeof(void *)) & ~(uintptr_t)FLAGS;
}

/* A new object is the last of the youngest generation, and so its next link leads to that one's head. */
void lt_strays_begin(void) {
    py_object *probe = py.PyList_New(0);
    if (!probe) {
        py.PyErr_Clear();
        return;
    }
    first_head = link_at((uintptr_t)probe - lt_gc_header(), 0);
    py.Py_DecRef(probe);
    head_size = lt_gc_header() + (lt_gc_header() == 32 ? 16 : 8); /* some builds of 3.7 align it as a long double */
    for (uintptr_t head = first_head; first_head && head < first_head + GENERATIONS * head_size; head += head_size)
        if (link_at(link_at(head, 0), 1) != head || link_at(link_at(head, 1), 0) != head)
            first_head = 0;
}

static uint32_t *slot_of(const py_object *object) {
    uintptr_t address = (uintptr_t)object;
    for (size_t i = lt_hash_address((void *)(address >> 10)) + (address >> 5 & 31);; i++) { /* neighbours stay close */
        uint32_t *slot = &strays->index[i % SLOTS];
        if (!*slot || strays->objects[*slot - 1] == object)
            return slot;
    }
}

static bool add(py_object *object) {
    if (strays->count == MOST_STRAYS)
        return false;
    strays->objects[strays->count] = object;
    strays->unexplained[strays->count++] = object->references < INT32_MAX ? (int32_t)object->references : INT32_MAX;
    *slot_of(object) = (uint32_t)strays->count;
    return true;
}

static bool gather(void) {
    for (uintptr_t head = first_head; head < first_head + GENERATIONS * head_size; head += head_size)
        for (uintptr_t at = lt_peek(head) & ~(uintptr_t)FLAGS; at != head; at = lt_peek(at) & ~(uintptr_t)FLAGS) {
            py_object *object = (py_object *)(at + lt_gc_header());
            if (lt_walk_is_late() || (!lt_is_set(lt_mark_of(object)) && object->references && !add(object)))
                return false;
        }
    return true;
}

/* The garbage collector knows nothing of arrays, and stops tracking a tuple or a dictionary that has only those. */
static bool is_hidden_link(py_object *object) {
    lt_object_kind kind = lt_kind_of(object);
    return kind == LT_ARRAY || kind == LT_DICT || kind == LT_SEQUENCE;
}

static int explain(py_object *object, void *unused) {
    (void)unused;
    if (!lt_is_set(lt_mark_of(object)) && (*slot_of(object) || (is_hidden_link(object) && add(object))))
        strays->unexplained[*slot_of(object) - 1]--;
    return lt_walk_is_late();
}

static bool explain_element(py_object *object, lt_edge edge, const void *name, void *unused) {
    (void)edge, (void)name;
    return !explain(object, unused);
}

static void explain_references_of(py_object *object) {
    const lt_object_layout *layout = lt_traits_of(object).layout;
    lt_traverse(object, explain, NULL);
    if (layout->kind != LT_ARRAY)
        return;
    if (PY_FIELD(py_object *, object, layout->child))
        explain(PY_FIELD(py_object *, object, layout->child), NULL);
    lt_each_item(object, 0, lt_slots_of(object, layout), &(lt_item_callbacks){.item = explain_element});
}

static bool walk_from(lt_edge edge) {
    uint32_t root = lt_walk_add_root(NULL, edge);
    for (size_t i = 0; i < strays->count && !lt_walk_is_late(); i++)
        if (edge == LT_GARBAGE_ROOT || strays->unexplained[i]) {
            lt_walk_add_member(root, strays->objects[i]);
            /* The oldest object of a cycle, as a rule the one that the job made, then leads to the rest. */
            if (edge == LT_GARBAGE_ROOT)
                lt_walk_on(SIZE_MAX);
        }
    lt_walk_on(SIZE_MAX);
    return lt_walk_widen();
}

bool lt_walk_from_strays(void) {
    if (!first_head || !(strays = lt_pages(sizeof *strays)))
        return false;
    bool finished = gather();
    for (size_t i = 0; finished && i < strays->count && !lt_walk_is_late(); i++)
        explain_references_of(strays->objects[i]);
    lt_walk_leave_nothing_out();
    finished = finished && !lt_walk_is_late() && walk_from(LT_NATIVE_ROOT) && walk_from(LT_GARBAGE_ROOT);
    lt_release_pages(strays, sizeof *strays);
    return finished;
}
