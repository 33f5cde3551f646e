/* What a search asks a framework about its tensors, through the native accessors that its adapter names
 * (src/leaktrace/agent/holders/tensors.py). */
#ifndef LT_AGENT_TENSORS_H
#define LT_AGENT_TENSORS_H

#include "agent/python.h"

/* Exactly a framework's type of tensors. */
bool lt_is_tensor_type(const py_type *type);

/* The questions below go between these two. A framework makes objects to answer them, so the garbage collector is off
 * meanwhile, and so are the job's overrides. The caller holds a reference to each tensor, and borrows none. */
void lt_tensors_begin(void);
void lt_tensors_end(void);

/* Where its storage begins; 0 for what cannot be asked, such as a sparse or lazy tensor. */
uintptr_t lt_tensor_address(py_object *tensor);
size_t lt_tensor_bytes(py_object *tensor); /* of its own elements */

/* A new reference to the newest node of its graph, or NULL. A view is not asked, since it may rebuild its node. */
py_object *lt_tensor_node(py_object *tensor);
bool lt_tensor_is_view_with_graph(py_object *tensor);

/* A new reference to a sequence of nodes, or of tuples that begin with one; or NULL. `node` is of the tensor's graph.
 */
py_object *lt_node_inputs(py_object *tensor, py_object *node);

#endif
