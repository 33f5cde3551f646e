#include "agent/holders/graphs.h"

#include <string.h>

#include "agent/holders/tensors.h"
#include "agent/turns.h"

/* A node has one object for as long as that is referred to, so each is kept until the end. */
typedef struct {
    py_object *object;
    uint32_t tensor, head; /* the find of the tensor that it counts for, and that tensor's own node */
} node;

typedef struct {
    node *nodes;
    py_object **seen; /* a set, with twice `most` slots */
    size_t count, most;
} graph;

static size_t scratch_bytes(size_t most) {
    return most * (sizeof(node) + 2 * sizeof(py_object *));
}

static void add(graph *all, node new) {
    py_object *object = new.object;
    if (!object || object == py.none || all->count == all->most)
        return;
    size_t slot = lt_hash_address(object) % (2 * all->most);
    for (; all->seen[slot]; slot = (slot + 1) % (2 * all->most))
        if (all->seen[slot] == object)
            return;
    py.Py_IncRef(all->seen[slot] = object);
    all->nodes[all->count++] = new;
}

static bool add_heads(graph *all, lt_walked *walked, double deadline) {
    for (size_t number = 0, count = walked->find_count, asked = 0; number < count; number++) {
        const lt_find *find = &walked->finds[number];
        if (find->kind != LT_FOUND_TENSOR)
            continue;
        if (lt_is_late(++asked, deadline))
            return false;
        py_object *head = lt_tensor_node((py_object *)find->value);
        add(all, (node){head, (uint32_t)number, (uint32_t)all->count});
        if (!head && lt_tensor_is_view_with_graph((py_object *)find->value))
            lt_walk_add_find(find->step, LT_FOUND_GRAPH, 1);
        py.Py_DecRef(head);
    }
    return true;
}

static bool add_inputs(graph *all, const lt_walked *walked, double deadline) {
    for (size_t next = 0; next < all->count; next++) {
        if (all->count == all->most || lt_is_late(next + 1, deadline))
            return false;
        node at = all->nodes[next];
        py_object *inputs = lt_node_inputs((py_object *)walked->finds[at.tensor].value, at.object);
        for (ssize_t i = 0; i < lt_count_items(inputs); i++) {
            py_object *input = lt_item(inputs, i);
            add(all, (node){lt_count_items(input) ? lt_item(input, 0) : input, at.tensor, at.head});
        }
        py.Py_DecRef(inputs);
    }
    return true;
}

/* The set is no longer needed, and has room for a count at each head. */
static void report(graph *all, size_t heads, lt_walked *walked) {
    size_t *counts = memset(all->seen, 0, heads * sizeof(size_t));
    for (size_t i = 0; i < all->count; i++)
        counts[all->nodes[i].head]++;
    for (size_t head = 0; head < heads; head++)
        lt_walk_add_find(walked->finds[all->nodes[head].tensor].step, LT_FOUND_GRAPH, counts[head]);
}

bool lt_count_graphs(lt_walked *walked, size_t most_nodes, double deadline) {
    graph all = {.nodes = lt_pages(scratch_bytes(most_nodes)), .most = most_nodes};
    if (!all.nodes)
        return false;
    all.seen = (py_object **)(all.nodes + most_nodes);
    bool finished = add_heads(&all, walked, deadline);
    size_t heads = all.count;
    finished = finished && add_inputs(&all, walked, deadline);
    report(&all, heads, walked);
    for (size_t i = all.count; i--;)
        py.Py_DecRef(all.nodes[i].object);
    lt_release_pages(all.nodes, scratch_bytes(most_nodes));
    return finished;
}
