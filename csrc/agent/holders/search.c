/* A search has two parts. The first only reads: it walks, and sums the walk up as text. The second asks the frameworks
 * about tensors, and uses no pointer that the first borrowed, in case some version of one lets the GIL go. */
#include "agent/holders/search.h"

#include "agent/holders/graphs.h"
#include "agent/holders/modules.h"
#include "agent/holders/report.h"
#include "agent/holders/roots.h"
#include "agent/holders/sought.h"
#include "agent/holders/strays.h"
#include "agent/holders/tensors.h"
#include "agent/native.h"
#include "agent/turns.h"
#include "core/blocks.h"

#define WORTH_GOING_FAR (2 << 20) /* unexplained bytes; half as many for a last search */
#define SMALL_VIEW 4              /* times smaller than its storage */

/* The parts of a search end at these shares of its time. */
#define VARIABLES_END 0.25
#define WALK_END 0.65
#define BRANCHES_END 0.75

typedef struct {
    bool goes_far;
    double seconds; /* of processor time: by the wall clock, a busy machine would cut every search short */
    lt_walk_limits limits;
    size_t nodes;          /* of graphs */
    double worth_counting; /* unexplained bytes, for graphs to be counted */
    lt_purpose purpose;
} plan;

static const plan near = {false, 0.025, {1u << 17, 1u << 13}, 1u << 14, 1 << 18, LT_FOR_GROWTH};
static const plan peak = {false, 0.015, {1u << 17, 1u << 13}, 0, 1, LT_FOR_PEAK};
static const plan far = {true, 0.07, {1u << 19, 1u << 14}, 1u << 14, 1 << 18, LT_FOR_GROWTH};
static const plan last_near = {false, 0.3, {1u << 20, 1u << 17}, 1u << 15, 0, LT_FOR_GROWTH};
static const plan last_far = {true, 1.2, {1u << 20, 1u << 17}, 1u << 15, 0, LT_FOR_GROWTH};
static const plan left_near = {false, 0.3, {1u << 20, 1u << 17}, 1u << 15, 1 << 18, LT_FOR_TESTS};
static const plan left_far = {true, 2.4, {1u << 21, 1u << 17}, 1u << 15, 1 << 18, LT_FOR_TESTS};

static const char *const purposes[] = {[LT_FOR_GROWTH] = "growth", [LT_FOR_PEAK] = "peak", [LT_FOR_TESTS] = "tests"};
static double unexplained, unexplained_when_far;
static bool searching;

static const char *walk(const plan *plan, double began, py_object *roots) {
    lt_walk_until(began + plan->seconds * (plan->goes_far ? VARIABLES_END : WALK_END));
    (plan->purpose == LT_FOR_TESTS ? lt_walk_round_runner : lt_walk_from_variables)(roots);
    lt_walk_widen();
    if (!plan->goes_far)
        return "variables";
    lt_walk_until(began + plan->seconds * WALK_END);
    if (lt_walk_from_libraries(plan == &far))
        unexplained_when_far = unexplained;
    if (plan->purpose == LT_FOR_TESTS) {
        lt_walk_widen();
        lt_walk_from_runner(roots);
    }
    return lt_walk_widen() && lt_walk_from_strays() ? "everything" : "libraries";
}

static void count_found(const lt_walked *walked, size_t first) {
    for (const lt_find *find = walked->finds + first; find < walked->finds + walked->find_count; find++)
        if (find->kind == LT_FOUND_BLOCK)
            lt_sought_found((const lt_sought_block *)find->value, walked->steps[find->step].factor);
}

static void each_tensor(const lt_walked *walked, void (*callback)(py_object *)) {
    for (const lt_find *find = walked->finds; find < walked->finds + walked->find_count; find++)
        if (find->kind == LT_FOUND_TENSOR)
            callback((py_object *)find->value);
}

static bool has_tensors(const lt_walked *walked) {
    for (const lt_find *find = walked->finds; find < walked->finds + walked->find_count; find++)
        if (find->kind == LT_FOUND_TENSOR)
            return true;
    return false;
}

static void ask_for_data_of(const lt_find *find) {
    py_object *tensor = (py_object *)find->value;
    uintptr_t address = lt_tensor_address(tensor);
    lt_block block;
    if (!lt_block_find(address, LT_HEAP_ACCOUNT, LT_ACCOUNT(0, LT_RESERVED, 0, 0), &block)) {
        if (address && lt_handles_grow())
            lt_walk_add_find(find->step, LT_FOUND_ADDRESS, address);
    } else if (lt_walk_claim(find->step, address) && lt_tensor_bytes(tensor) < block.size / SMALL_VIEW) {
        lt_walk_add_find(find->step, LT_FOUND_VIEW, 0);
    }
}

/* Returns whether there was time for all. */
static bool ask_for_data(lt_walked *walked, double deadline) {
    for (size_t number = 0, count = walked->find_count, asked = 0; number < count; number++) {
        const lt_find *find = &walked->finds[number];
        if (find->kind != LT_FOUND_TENSOR)
            continue;
        if (lt_is_late(++asked, deadline))
            return false;
        ask_for_data_of(find);
    }
    return true;
}

static void ask_frameworks(lt_walked *walked, const plan *plan, double deadline, lt_extent *extent) {
    each_tensor(walked, py.Py_IncRef);
    lt_thread.muted++; /* what the frameworks make to answer is not the work of the job's current line */
    lt_tensors_begin();
    size_t before = walked->find_count;
    if (!ask_for_data(walked, deadline) && plan->goes_far)
        extent->reach = "libraries";
    count_found(walked, before);
    if (lt_unexplained_bytes() < plan->worth_counting)
        extent->graphs = "skipped";
    else if (!lt_count_graphs(walked, plan->nodes, deadline))
        extent->graphs = "cut";
    each_tensor(walked, py.Py_DecRef);
    lt_tensors_end();
    lt_thread.muted--;
}

static void search_for_sought(const plan *plan, double began, py_object *roots) {
    lt_walked *walked = lt_walk_begin(plan->limits);
    if (!walked)
        return;
    lt_extent extent = {walk(plan, began, roots), "counted", purposes[plan->purpose]};
    lt_walk_settle();
    lt_tree tree;
    if (lt_branches_begin(walked, began + plan->seconds * BRANCHES_END, &tree)) {
        count_found(walked, 0);
        if (has_tensors(walked))
            ask_frameworks(walked, plan, began + plan->seconds, &extent);
        lt_report_search(walked, &tree, extent);
        lt_branches_end();
    }
    if (plan->purpose != LT_FOR_PEAK)
        unexplained = lt_unexplained_bytes();
    lt_walk_end();
}

/* `roots` is a traceback or, in a search for what tests left, a tuple of namespaces. */
static void search(const plan *plan, py_object *roots) {
    double began = lt_thread_seconds();
    if (searching || !lt_modules_refresh() || !lt_sought_begin(plan->purpose))
        return;
    searching = true;
    search_for_sought(plan, began, roots);
    lt_sought_end();
    searching = false;
}

void lt_search_begin(void) {
    static bool begun; /* a forked child has the same lists */
    if (!begun)
        lt_strays_begin();
    begun = true;
    unexplained = unexplained_when_far = 0;
    lt_growth_begin();
}

void lt_search_near(void) {
    search(&near, NULL);
}

void lt_search_for_peak(void) {
    if (lt_peak_is_news())
        search(&peak, NULL);
}

void lt_search_far(void) {
    search(&far, NULL);
}

bool lt_far_search_is_wanted(void) {
    return unexplained >= WORTH_GOING_FAR && unexplained >= 2 * unexplained_when_far;
}

py_object *lt_native_search_last(py_object *module, py_object *traceback) {
    (void)module;
    if (!lt_turns_are_taken())
        return PY_NONE;
    lt_growth_look_once();
    if (!lt_growth_is_recent())
        return PY_NONE;
    search(&last_near, traceback);
    if (unexplained >= WORTH_GOING_FAR / 2 || lt_handles_grow())
        search(&last_far, traceback);
    return PY_NONE;
}

/* The job waits for each worker to end, and may start new ones for every epoch. */
py_object *lt_native_search_last_in_worker(py_object *module, py_object *unused) {
    (void)module, (void)unused;
    if (lt_turns_are_taken() && lt_far_search_is_wanted() && lt_has_lasted())
        search(&last_far, NULL);
    return PY_NONE;
}

py_object *lt_native_search_left(py_object *module, py_object *namespaces) {
    (void)module;
    if (!lt_turns_are_taken() || searching || !lt_is_exactly(namespaces, "tuple") || !lt_count_items(namespaces))
        return PY_NONE;
    lt_growth_look_once();
    search(&left_near, namespaces);
    if (unexplained >= WORTH_GOING_FAR || lt_handles_grow())
        search(&left_far, namespaces);
    unexplained = 0;
    return PY_NONE;
}

py_object *lt_native_search_now(py_object *module, py_object *goes_far) {
    (void)module;
    const plan *plan = py.PyObject_IsTrue(goes_far) > 0 ? &last_far : &last_near;
    if (!searching)
        lt_growth_look_once();
    lt_assume_handles_grow(true);
    search(plan, NULL);
    lt_assume_handles_grow(false);
    return PY_NONE;
}
