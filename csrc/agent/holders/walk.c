#include "agent/holders/walk.h"

#include "agent/holders/attributes.h"
#include "agent/holders/marks.h"
#include "agent/holders/sought.h"
#include "agent/turns.h"
#include "stacks/interpreter.h"
#include "stacks/memory.h"

#define NO_STEP 0x7fffffu
#define FIRST_SLICE 1024   /* slots of a container that are followed at once; the rest are left for later */
#define BATCH 64           /* items of a later slice, which are finished before more are taken */
#define WIDEST_SLICE 65536 /* of a set, whose slots may nearly all be empty */
#define MOST_LEFT 16384
#define SEVERAL 4        /* items, from which those of a container are `is_listed` */
#define SHARED 16        /* references */
#define LARGEST_BODY 512 /* bytes of an extension's object that are searched for pointers */
#define CLOCK_EVERY 1024 /* references */
#define FILE_NUMBER 16   /* the offset of the descriptor in a FileIO or a socket */

/* Work that was left for later: the slots of a large container, or a run of steps that have not been entered. */
typedef struct {
    uint32_t step; /* the container, or the first of the run */
    bool is_run;
    size_t slots, done; /* from the last backwards */
} leftover;

static struct {
    lt_walked walked;
    lt_walk_limits limits;
    size_t entered, references, next_clock, left_count, find_room;
    double deadline;
    bool late, missed, thorough, widening;
    leftover *left;
} walk;

/* The object whose references are being followed. */
typedef struct {
    uint32_t step;
    py_object *own_dict;
    bool lists;   /* its items are `is_listed` */
    size_t taken; /* of a later slice */
} source;

static size_t scratch_bytes(void) {
    return walk.limits.steps * sizeof(lt_step) + walk.find_room * sizeof(lt_find) + MOST_LEFT * sizeof(leftover);
}

bool lt_walk_add_find(uint32_t step, lt_find_kind kind, uintptr_t value) {
    if (step == NO_STEP || walk.walked.find_count == walk.find_room) {
        walk.missed = true;
        return false;
    }
    walk.walked.finds[walk.walked.find_count++] = (lt_find){value, step, kind};
    return true;
}

static const lt_sought_block *claimed_at(uintptr_t address) {
    return lt_maybe_live((void *)address) ? lt_claim(address) : NULL;
}

bool lt_walk_claim(uint32_t step, uintptr_t address) {
    const lt_sought_block *block = claimed_at(address);
    return block && lt_walk_add_find(step, LT_FOUND_BLOCK, (uintptr_t)block);
}

static uint32_t add_step(lt_step step) {
    if (walk.walked.step_count == walk.limits.steps) {
        walk.missed = true;
        return NO_STEP;
    }
    step.spread = step.factor = 1;
    walk.walked.steps[walk.walked.step_count] = step;
    return (uint32_t)walk.walked.step_count++;
}

/* Every object leads to its class, and every function to its module, and so to all that there is. */
static bool leads_away(py_object *object, lt_object_kind kind, lt_edge edge) {
    if (kind == LT_CLASS)
        return !(((py_type *)object)->flags & PY_HEAP_TYPE) || (edge == LT_UNNAMED && !walk.thorough);
    return !walk.thorough && (kind == LT_MODULE || (kind == LT_DICT && edge != LT_PART && lt_is_globals(object)));
}

static void reach(const source *from, py_object *object, lt_edge edge, const void *name) {
    walk.references++;
    lt_mark mark = lt_mark_of(object);
    if (lt_is_set(mark))
        return;
    lt_traits traits = lt_traits_of(object);
    lt_object_kind kind = traits.layout->kind;
    if (leads_away(object, kind, edge))
        return;
    lt_set(mark);
    const lt_sought_block *own = claimed_at((uintptr_t)object - traits.prefix);
    if (kind == LT_CELL) {
        py_object *content = PY_FIELD(py_object *, object, traits.layout->child);
        if (own)
            lt_walk_add_find(from->step, LT_FOUND_BLOCK, (uintptr_t)own);
        size_t step = walk.walked.step_count;
        if (content && content->type != object->type)
            reach(from, content, edge, name);
        if (step < walk.walked.step_count)
            walk.walked.steps[step].is_shared |= object->references >= SHARED;
        walk.missed |= content && content->type == object->type;
        return;
    }
    if (kind == LT_ATOM && !own && !(walk.thorough && object->type->flags & PY_HAVE_GC))
        return;
    const lt_step *parent = &walk.walked.steps[from->step];
    uint32_t step = add_step((lt_step){object, name, from->step, edge, .is_namespace = object == from->own_dict,
                                       .is_shared = object->references >= SHARED,
                                       .is_listed = parent->is_listed || (from->lists && lt_is_item(edge))});
    if (own)
        lt_walk_add_find(step, LT_FOUND_BLOCK, (uintptr_t)own);
}

bool lt_walk_is_late(void) {
    if (walk.references++ >= walk.next_clock) {
        walk.next_clock = walk.references + CLOCK_EVERY;
        walk.late = lt_thread_seconds() > walk.deadline;
    }
    return walk.late;
}

static int follow(py_object *object, void *context) {
    const source *from = context;
    reach(from, object, object == from->own_dict ? LT_PART : LT_UNNAMED, NULL);
    walk.missed |= lt_walk_is_late();
    return walk.late;
}

static bool follow_item(py_object *item, lt_edge edge, const void *name, void *context) {
    const source *from = context;
    const lt_step *container = &walk.walked.steps[from->step];
    if (container->is_namespace && edge == LT_MEMBER)
        return true;
    if (container->is_namespace && lt_is_str(name))
        edge = container->edge == LT_MODULE_ROOT ? LT_VARIABLE : LT_ATTRIBUTE;
    reach(from, item, edge, name);
    return !lt_walk_is_late();
}

static void claim_part(uintptr_t address, void *context) {
    lt_walk_claim(((const source *)context)->step, address);
}

static bool leave(leftover work) {
    if (walk.left_count == MOST_LEFT)
        return false;
    walk.left[walk.left_count++] = work;
    return true;
}

static void follow_items(source *from, py_object *container, size_t slots) {
    size_t first = slots > FIRST_SLICE && walk.left_count < MOST_LEFT ? slots - FIRST_SLICE : 0;
    size_t done = lt_each_item(container, first, slots, &(lt_item_callbacks){follow_item, claim_part, from});
    if (done < slots || walk.late)
        walk.missed |= walk.late || !leave((leftover){from->step, false, slots, done});
}

static void follow_tuple(const source *from, py_object *tuple, lt_edge edge) {
    for (ssize_t i = 0; i < lt_count_items(tuple); i++)
        if (lt_item(tuple, i))
            reach(from, lt_item(tuple, i), edge, (void *)i);
}

static void follow_function(const source *from, py_object *function) {
    follow_tuple(from, py.PyFunction_GetClosure(function), LT_CLOSURE);
    follow_tuple(from, py.PyFunction_GetDefaults(function), LT_DEFAULT);
    py_object *keywords = py.PyFunction_GetKwDefaults(function), *name, *value;
    for (ssize_t position = 0; keywords && py.PyDict_Next(keywords, &position, &name, &value);)
        reach(from, value, LT_KEYWORD, name);
}

static void follow_locals(const source *from, uintptr_t frame) {
    lt_python_local locals[LT_MOST_LOCALS];
    size_t count = lt_python_locals(frame, locals, LT_MOST_LOCALS);
    for (size_t i = 0; i < count; i++)
        reach(from, locals[i].value, LT_VARIABLE, locals[i].name);
}

static void note_handle(uint32_t step, py_object *object, const lt_traits *traits) {
    static const lt_find_kind finds[] = {[LT_THREAD_HANDLE] = LT_FOUND_THREAD,
                                         [LT_CHILD_HANDLE] = LT_FOUND_CHILD,
                                         [LT_DESCRIPTOR_HANDLE] = LT_FOUND_DESCRIPTOR};
    if (traits->layout->kind == LT_MAPPING)
        lt_walk_add_find(step, LT_FOUND_ADDRESS, PY_FIELD(uintptr_t, object, traits->layout->data));
    else if (traits->layout->kind == LT_FILE && PY_FIELD(int, object, FILE_NUMBER) >= 0)
        lt_walk_add_find(step, LT_FOUND_DESCRIPTOR, (uintptr_t)PY_FIELD(int, object, FILE_NUMBER));
    else if (traits->handle && traits->handle->kind != LT_BOUND_HANDLE && lt_handle_of(object, traits->handle) >= 0)
        lt_walk_add_find(step, finds[traits->handle->kind], (uintptr_t)lt_handle_of(object, traits->handle));
}

/* Any word of an extension's object may point to a block of its own. Only the object itself is read. */
static void note_foreign(uint32_t step, py_object *object) {
    const py_type *type = lt_native_base(object->type);
    for (ssize_t at = sizeof *object; at + (ssize_t)sizeof(void *) <= type->basic_size && at < LARGEST_BODY; at += 8)
        lt_walk_claim(step, lt_peek((uintptr_t)object + (uintptr_t)at));
    if (walk.walked.steps[step].is_listed)
        lt_walk_add_find(step, LT_FOUND_FOREIGN, (uintptr_t)type);
}

static void note_holdings(uint32_t step, py_object *object, const lt_traits *traits) {
    const lt_object_layout *layout = traits->layout;
    py_object *base = layout->kind == LT_ARRAY ? PY_FIELD(py_object *, object, layout->child) : NULL;
    /* A view's data is its base's, unless nothing is known of that. */
    if (layout->data && (!base || lt_kind_of(base) == LT_PLAIN))
        lt_walk_claim(step, PY_FIELD(uintptr_t, object, layout->data));
    if (object->type->flags & PY_MANAGED_DICT)
        lt_walk_claim(step, lt_block_of_values(object));
    if (traits->is_foreign)
        note_foreign(step, object);
    /* A tensor that only native code refers to may be half destroyed, by a thread that waits for the GIL. */
    if (layout->kind == LT_TENSOR && walk.walked.steps[walk.walked.steps[step].parent].edge != LT_NATIVE_ROOT)
        lt_walk_add_find(step, LT_FOUND_TENSOR, (uintptr_t)object);
    if (lt_handles_grow())
        note_handle(step, object, traits);
}

static source source_at(uint32_t step, const lt_object_layout *layout) {
    const lt_step *at = &walk.walked.steps[step];
    bool lists = layout->kind >= LT_DICT && !at->is_namespace && lt_length_of(at->object) >= SEVERAL;
    return (source){step, layout->kind == LT_CLASS ? ((py_type *)at->object)->dict : lt_own_dict(at->object), lists, 0};
}

static void enter(uint32_t step) {
    const lt_step *at = &walk.walked.steps[step];
    py_object *object = at->object;
    if (at->edge == LT_FRAME_ROOT)
        follow_locals(&(source){.step = step}, (uintptr_t)object);
    if (at->edge > LT_MODULE_ROOT)
        return;
    lt_traits traits = lt_traits_of(object);
    const lt_object_layout *layout = traits.layout;
    /* The frames of a kept error would lend their variables' names to what the job still uses. */
    if (layout->kind == LT_FRAME && !walk.widening && leave((leftover){step, true, 1, 0}))
        return;
    note_holdings(step, object, &traits);
    source from = source_at(step, layout);
    py_object *child = layout->child ? PY_FIELD(py_object *, object, layout->child) : NULL;
    size_t slots = lt_slots_of(object, layout);
    if (child)
        reach(&from, child, layout->kind == LT_ARRAY ? LT_BASE : layout->kind == LT_PLAIN ? LT_UNNAMED : LT_PART, NULL);
    if (from.own_dict)
        reach(&from, from.own_dict, LT_PART, NULL);
    if (layout->kind == LT_FUNCTION)
        follow_function(&from, object);
    if (slots)
        follow_items(&from, object, slots);
    /* A subclass of a container has attributes too, which tp_traverse reports with all of its items. */
    bool tells_more = layout->kind >= LT_DICT ? object->type->flags & PY_HEAP_TYPE && slots <= FIRST_SLICE
                                              : (layout->kind == LT_PLAIN || layout->kind == LT_FRAME) && !child;
    if (tells_more || walk.thorough)
        lt_traverse(object, follow, &from);
}

void lt_walk_on(size_t references) {
    size_t before = walk.references;
    for (; walk.entered < walk.walked.step_count && walk.references - before < references && !lt_walk_is_late();) {
        if (walk.entered + 8 < walk.walked.step_count)
            __builtin_prefetch(walk.walked.steps[walk.entered + 8].object);
        enter((uint32_t)walk.entered++);
    }
    if (walk.entered < walk.walked.step_count)
        walk.missed |= !leave((leftover){(uint32_t)walk.entered, true, walk.walked.step_count - walk.entered, 0});
    walk.entered = walk.walked.step_count;
}

static bool has_enough(void) {
    return lt_walk_is_late() || walk.walked.find_count >= walk.limits.finds ||
           walk.walked.step_count == walk.limits.steps;
}

static bool follow_later_item(py_object *item, lt_edge edge, const void *name, void *context) {
    source *from = context;
    follow_item(item, edge, name, context);
    if (++from->taken % BATCH == 0)
        lt_walk_on(SIZE_MAX);
    return !has_enough();
}

/* Takes as much again as has been done. */
static void take_up(leftover *work) {
    size_t end = work->slots - work->done, wanted = work->done > BATCH ? work->done : BATCH;
    size_t first = end > wanted ? end - wanted : 0;
    if (work->is_run) {
        for (; end > first && !has_enough(); work->done++) {
            enter(work->step + (uint32_t)--end);
            lt_walk_on(SIZE_MAX);
        }
        return;
    }
    py_object *container = walk.walked.steps[work->step].object;
    if (lt_kind_of(container) == LT_SET && end - first > WIDEST_SLICE)
        first = end - WIDEST_SLICE;
    source from = source_at(work->step, lt_traits_of(container).layout);
    size_t done = lt_each_item(container, first, end, &(lt_item_callbacks){follow_later_item, claim_part, &from});
    work->done += done;
    walk.next_clock = 0; /* empty slots take time too */
    /* A dictionary's slice is read forwards, so the rest of one that is cut short cannot be taken up. */
    walk.missed |= has_enough();
    lt_walk_on(SIZE_MAX);
}

bool lt_walk_widen(void) {
    walk.widening = true;
    for (bool unfinished = true; unfinished && !has_enough();) {
        unfinished = false;
        for (leftover *work = walk.left; work < walk.left + walk.left_count && !has_enough(); work++)
            if (work->done < work->slots) {
                take_up(work);
                unfinished = true;
            }
    }
    return !has_enough() && !walk.missed && !lt_marks_ran_out();
}

void lt_walk_settle(void) {
    for (const leftover *work = walk.left; work < walk.left + walk.left_count; work++)
        if (!work->is_run && work->done) {
            size_t spread = (work->slots + work->done / 2) / work->done;
            walk.walked.steps[work->step].spread = spread < UINT8_MAX ? (uint8_t)spread : UINT8_MAX;
        }
}

uint32_t lt_walk_add_root(void *root, lt_edge edge) {
    if (edge == LT_MODULE_ROOT) {
        lt_mark mark = lt_mark_of(root);
        if (lt_is_set(mark))
            return NO_STEP;
        lt_set(mark);
    }
    return add_step((lt_step){root, NULL, NO_STEP, edge, .is_namespace = edge == LT_MODULE_ROOT});
}

void lt_walk_add_member(uint32_t root, py_object *object) {
    if (root != NO_STEP)
        reach(&(source){root, .lists = true}, object, LT_MEMBER, NULL);
}

void lt_walk_leave_nothing_out(void) {
    walk.thorough = true;
}

void lt_walk_until(double deadline) {
    walk.deadline = deadline;
    walk.next_clock = 0;
}

lt_walked *lt_walk_begin(lt_walk_limits limits) {
    walk = (__typeof__(walk)){.limits = limits, .find_room = 2 * limits.finds + (1u << 15)};
    if (!lt_marks_begin())
        return NULL;
    if (!(walk.walked.steps = lt_pages(scratch_bytes()))) {
        lt_marks_end();
        return NULL;
    }
    walk.walked.finds = (lt_find *)(walk.walked.steps + limits.steps);
    walk.left = (leftover *)(walk.walked.finds + walk.find_room);
    lt_objects_begin();
    return &walk.walked;
}

void lt_walk_end(void) {
    lt_release_pages(walk.walked.steps, scratch_bytes());
    lt_marks_end();
}
