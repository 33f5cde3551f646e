#include "agent/holders/tensors.h"

#include "agent/native.h"
#include "agent/text.h"

#define MOST_FRAMEWORKS 4

/* The attributes of the adapter's `Tensors`. NULL stands for None. */
/* clang-format off */
#define FIELDS(X)                                                                    \
    X(tensor_type) X(dispatch_name) X(is_recording) X(without_overrides)             \
    X(has_data) X(data) X(offset) X(offset_unit) X(shape) X(element_size)            \
    X(detached) X(is_view) X(requires_grad) X(node) X(leaks_nodes)                   \
    X(node_inputs)                                                                   \
    X(gc_is_enabled) X(gc_disable) X(gc_enable)
/* clang-format on */

typedef struct {
#define DECLARE(name) py_object *name;
    FIELDS(DECLARE)
    bool can_be_asked;
    py_object *context; /* that `without_overrides` made */
} framework;

static framework frameworks[MOST_FRAMEWORKS];
static size_t framework_count;
static py_object *enter_name, *exit_name;
static bool gc_was_enabled;

/* Within one search, which keeps its tensors and so their types alive. */
static struct {
    const py_type *type;
    const framework *framework;
} last_asked;

py_object *lt_native_add_tensors(py_object *module, py_object *adapter) {
    (void)module;
    framework new = {0};
#define READ(name)                                                                                                     \
    if (!(new.name = py.PyObject_GetAttrString(adapter, #name)))                                                       \
        return NULL;                                                                                                   \
    if (new.name == py.none)                                                                                           \
        new.name = NULL;
    FIELDS(READ)
    if (!(enter_name = py.PyUnicode_InternFromString("__enter__")) ||
        !(exit_name = py.PyUnicode_InternFromString("__exit__")))
        return NULL;
    if (framework_count < MOST_FRAMEWORKS)
        frameworks[framework_count++] = new;
    return PY_NONE;
}

bool lt_is_tensor_type(const py_type *type) {
    for (size_t i = 0; i < framework_count; i++)
        if (frameworks[i].tensor_type == &type->head)
            return true;
    return false;
}

/* An error is no answer. */
static py_object *checked(py_object *answer) {
    if (!answer)
        py.PyErr_Clear();
    return answer;
}

/* `tensor` is NULL for a function without arguments. */
static py_object *ask(py_object *accessor, py_object *tensor) {
    return checked(py.PyObject_CallFunctionObjArgs(accessor, tensor, NULL));
}

static bool is_true(py_object *accessor, py_object *tensor) {
    py_object *answer = accessor ? ask(accessor, tensor) : NULL;
    bool truth = answer && py.PyObject_IsTrue(answer) > 0;
    py.Py_DecRef(answer);
    return truth;
}

static ssize_t count_true(py_object *accessors, py_object *tensor) {
    ssize_t count = 0;
    for (ssize_t i = 0; i < lt_count_items(accessors); i++)
        count += is_true(lt_item(accessors, i), tensor);
    return count;
}

static size_t as_size(py_object *number) {
    int overflow;
    long long value = py.PyLong_AsLongLongAndOverflow(number, &overflow);
    py.PyErr_Clear();
    return value > 0 ? (size_t)value : 0;
}

/* The answer is a number, or a list of numbers to multiply. */
static size_t ask_size(py_object *accessor, py_object *tensor) {
    py_object *answer = ask(accessor, tensor);
    size_t size = !answer ? 0 : answer->type->flags & (PY_LIST_SUBCLASS | PY_TUPLE_SUBCLASS) ? 1 : as_size(answer);
    for (ssize_t i = 0; i < lt_count_items(answer); i++)
        size *= as_size(lt_item(answer, i));
    py.Py_DecRef(answer);
    return size;
}

void lt_tensors_begin(void) {
    last_asked.type = NULL;
    if ((gc_was_enabled = is_true(frameworks->gc_is_enabled, NULL)))
        py.Py_DecRef(ask(frameworks->gc_disable, NULL));
    for (framework *one = frameworks; one < frameworks + framework_count; one++) {
        one->can_be_asked = !is_true(one->is_recording, NULL);
        if (!one->can_be_asked || !one->without_overrides)
            continue;
        one->context = ask(one->without_overrides, NULL);
        py_object *entered =
            one->context ? checked(py.PyObject_CallMethodObjArgs(one->context, enter_name, NULL)) : NULL;
        one->can_be_asked = entered;
        py.Py_DecRef(entered);
    }
}

void lt_tensors_end(void) {
    for (framework *one = frameworks; one < frameworks + framework_count; one++) {
        if (one->context && one->can_be_asked)
            py.Py_DecRef(
                checked(py.PyObject_CallMethodObjArgs(one->context, exit_name, py.none, py.none, py.none, NULL)));
        lt_python_keep(&one->context, NULL);
    }
    if (gc_was_enabled)
        py.Py_DecRef(ask(frameworks->gc_enable, NULL));
}

static bool defines(const py_type *type, py_object *name) {
    py_object *key, *value;
    for (ssize_t position = 0; type->dict && py.PyDict_Next(type->dict, &position, &key, &value);)
        if (key == name) /* both are interned */
            return true;
    return false;
}

/* A subclass is asked through the accessors of the base, unless even those would run its Python. */
static bool is_asked_by(const framework *one, const py_type *type) {
    if (!one->can_be_asked || !py.PyType_IsSubtype(type, (py_type *)one->tensor_type))
        return false;
    for (ssize_t i = 0; one->dispatch_name && lt_item(type->mro, i) != one->tensor_type; i++)
        if (defines((py_type *)lt_item(type->mro, i), one->dispatch_name))
            return false;
    return true;
}

static const framework *framework_of(py_object *tensor) {
    if (tensor->type != last_asked.type) {
        const framework *one = frameworks;
        while (one < frameworks + framework_count && !is_asked_by(one, tensor->type))
            one++;
        last_asked.type = tensor->type;
        last_asked.framework = one < frameworks + framework_count ? one : NULL;
    }
    return last_asked.framework;
}

static const framework *framework_with_data_of(py_object *tensor) {
    const framework *one = framework_of(tensor);
    return one && count_true(one->has_data, tensor) == lt_count_items(one->has_data) ? one : NULL;
}

uintptr_t lt_tensor_address(py_object *tensor) {
    const framework *one = framework_with_data_of(tensor);
    uintptr_t data = one ? ask_size(one->data, tensor) : 0;
    return data ? data - ask_size(one->offset, tensor) * (one->offset_unit ? ask_size(one->offset_unit, tensor) : 1)
                : 0;
}

size_t lt_tensor_bytes(py_object *tensor) {
    const framework *one = framework_with_data_of(tensor);
    return one ? ask_size(one->shape, tensor) * ask_size(one->element_size, tensor) : 0;
}

/* A second read shows whether this version of the framework still takes a reference too many with each. */
static void undo_leak(const framework *one, py_object *tensor, py_object *node) {
    ssize_t before = node->references;
    py_object *again = ask(one->node, tensor);
    py.Py_DecRef(again);
    if (again == node && node->references == before + 1) {
        py.Py_DecRef(node);
        py.Py_DecRef(node);
    }
}

/* A new reference to the newest node of the tensor's graph, or NULL. */
static py_object *node_of(const framework *one, py_object *tensor) {
    py_object *node =
        count_true(one->detached, tensor) || is_true(one->is_view, tensor) ? NULL : ask(one->node, tensor);
    if (node == py.none)
        lt_python_keep(&node, NULL);
    if (node && one->leaks_nodes)
        undo_leak(one, tensor, node);
    return node;
}

bool lt_tensor_is_view_with_graph(py_object *tensor) {
    const framework *one = framework_of(tensor);
    return one && is_true(one->is_view, tensor) && is_true(one->requires_grad, tensor);
}

py_object *lt_tensor_node(py_object *tensor) {
    const framework *one = framework_of(tensor);
    return one ? node_of(one, tensor) : NULL;
}

py_object *lt_node_inputs(py_object *tensor, py_object *node) {
    return checked(py.PyObject_GetAttr(node, framework_of(tensor)->node_inputs));
}
