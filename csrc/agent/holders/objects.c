#include "agent/holders/objects.h"

#include "agent/holders/attributes.h"
#include "agent/holders/tensors.h"
#include "agent/native.h"
#include "stacks/layout.h"
#include "stacks/modules.h"

/* Offsets in numpy's array object. */
#define ARRAY_DIMENSIONS 24
#define ARRAY_SHAPE 32

/* The same from 3.7, and in numpy 1 and 2; tests/agent/test_holders.py checks each version. */
static const lt_object_layout layouts[] = {
    {"str", LT_ATOM, 16, 0, 0},
    {"int", LT_ATOM, 0, 0, 0},
    {"float", LT_ATOM, 0, 0, 0},
    {"bytes", LT_ATOM, 16, 0, 0},
    {"dict", LT_DICT, 16, 32, 0},
    {"list", LT_SEQUENCE, 16, 24, 0},
    {"tuple", LT_SEQUENCE, 16, 0, 0},
    {"set", LT_SET, 24, 40, 0},
    {"frozenset", LT_SET, 24, 40, 0},
    {"collections.deque", LT_DEQUE, 16, 0, 0},
    {"bytearray", LT_BUFFER, 16, 32, 0},
    {"array.array", LT_BUFFER, 16, 24, 0},
    {"_io.BytesIO", LT_BUFFER, 32, 0, 16},
    {"_io.StringIO", LT_PLAIN, 0, 16, 0},
    {"numpy.ndarray", LT_ARRAY, 0, 16, 48},
    {"mmap.mmap", LT_MAPPING, 0, 16, 0},
    {"_io.FileIO", LT_FILE, 0, 0, 0},
    {"_socket.socket", LT_FILE, 0, 0, 0},
    {"functools._lru_cache_wrapper", LT_CACHE, 0, 0, 72},
    {"functools._lru_list_elem", LT_PLAIN, 0, 0, 48},
    {"builtin_function_or_method", LT_PLAIN, 0, 0, 24},
    {"type", LT_CLASS, 0, 0, offsetof(py_type, dict)},
    {"function", LT_FUNCTION, 0, 0, 0},
    {"cell", LT_CELL, 0, 0, 16},
    {"traceback", LT_FRAME, 0, 0, 0},
    {"frame", LT_FRAME, 0, 0, 0},
    {"module", LT_MODULE, 0, 0, 0},
    {"code", LT_ATOM, 0, 0, 0},
    {"method_descriptor", LT_ATOM, 0, 0, 0},
    {"wrapper_descriptor", LT_ATOM, 0, 0, 0},
    {"getset_descriptor", LT_ATOM, 0, 0, 0},
    {"member_descriptor", LT_ATOM, 0, 0, 0},
    {"property", LT_ATOM, 0, 0, 0},
    {"weakref", LT_ATOM, 0, 0, 0},
    {"weakref.ReferenceType", LT_ATOM, 0, 0, 0},
};
/* These come first from 3.15, where a bytearray keeps its data in a bytes object. */
static const lt_object_layout layouts_of_3_15[] = {
    {"bytearray", LT_BUFFER, 16, 0, 56},
    {"frozendict", LT_DICT, 16, 32, 0},
};
static const lt_object_layout plain = {"", LT_PLAIN, 0, 0, 0}, tensor = {"", LT_TENSOR, 0, 0, 0};

static const lt_handle handles[] = {
    {"threading", "Thread", "_native_id", LT_THREAD_HANDLE},
    {"subprocess", "Popen", "pid", LT_CHILD_HANDLE},
    {"multiprocessing.popen_fork", "Popen", "pid", LT_CHILD_HANDLE},
    {"multiprocessing.connection", "_ConnectionBase", "_handle", LT_DESCRIPTOR_HANDLE},
    {"multiprocessing.shared_memory", "SharedMemory", "_fd", LT_DESCRIPTOR_HANDLE},
    {"queue", "Queue", "maxsize", LT_BOUND_HANDLE},
    {"asyncio.queues", "Queue", "_maxsize", LT_BOUND_HANDLE},
};

static lt_traits recent[2048];
static size_t gc_header;

py_object *lt_native_set_gc_header(py_object *module, py_object *arguments) {
    (void)module;
    return py.PyArg_ParseTuple(arguments, "k", &gc_header) ? PY_NONE : NULL;
}

size_t lt_gc_header(void) {
    return gc_header;
}

void lt_objects_begin(void) {
    memset(recent, 0, sizeof recent);
}

/* A class statement makes a name with no dot, which may be any builtin's. */
static bool is_from_statement(const py_type *type) {
    return type->flags & PY_HEAP_TYPE && !strchr(type->name, '.');
}

const py_type *lt_native_base(const py_type *type) {
    while (type->base && is_from_statement(type))
        type = type->base;
    return type;
}

/* Whether a static type lies in the interpreter's own binary. */
static bool is_interpreters(const py_type *type) {
    static lt_module interpreter;
    if (!interpreter.path && !lt_module_at(lt_python.eval_loop, &interpreter))
        return !strchr(type->name, '.');
    return lt_module_holds(&interpreter, (uintptr_t)type);
}

/* Any type may take any name: Cython has a "generator" of its own. */
static bool has_layout(const py_type *type, const lt_object_layout *layout) {
    if (strcmp(layout->name, type->name) != 0)
        return false;
    if (!strchr(type->name, '.'))
        return is_interpreters(type);
    /* One that `type()` made adds at most a dictionary and weak references, and no field of its own. */
    size_t added = layout->kind == LT_FILE ? 0 : 2 * sizeof(void *);
    return !(type->flags & PY_HEAP_TYPE) || type->basic_size > type->base->basic_size + (ssize_t)added;
}

static const lt_object_layout *listed_layout(const py_type *type) {
    for (size_t i = 0; i < LT_COUNT(layouts_of_3_15) && lt_python.layout.version >= 0x030f; i++)
        if (has_layout(type, &layouts_of_3_15[i]))
            return &layouts_of_3_15[i];
    for (size_t i = 0; i < LT_COUNT(layouts); i++)
        if (has_layout(type, &layouts[i]))
            return &layouts[i];
    return NULL;
}

static const lt_object_layout *layout_of(const py_type *own) {
    for (const py_type *type = own; type; type = type->base) {
        if (lt_is_tensor_type(type))
            return &tensor;
        const lt_object_layout *layout = is_from_statement(type) ? NULL : listed_layout(type);
        if (layout) /* a subclass of a number or a string may have attributes */
            return layout->kind == LT_ATOM && own != type && own->flags & PY_HAVE_GC ? &plain : layout;
    }
    return &plain;
}

static const lt_handle *handle_of(const py_type *type) {
    for (; type && type->flags & PY_HEAP_TYPE; type = type->base)
        for (const lt_handle *one = handles; one < handles + LT_COUNT(handles); one++)
            if (strcmp(one->name, type->name) == 0 && lt_str_is(lt_module_name_of(type), one->module))
                return one;
    return NULL;
}

static lt_traits look_up(const py_type *type) {
    /* The garbage collector's links, and from 3.11 an instance's dictionary and weak references, lie before it. */
    size_t prefix = (type->flags & PY_HAVE_GC ? gc_header : 0) +
                    (type->flags & (PY_MANAGED_DICT | PY_MANAGED_WEAKREF) ? 2 * sizeof(void *) : 0);
    const lt_object_layout *layout = layout_of(type);
    bool is_foreign = layout == &plain && !is_interpreters(lt_native_base(type));
    return (lt_traits){type, layout, handle_of(type), (uint8_t)prefix, is_foreign};
}

lt_traits lt_traits_of(const py_object *object) {
    lt_traits *known = &recent[lt_hash_address(object->type) % LT_COUNT(recent)];
    if (known->type != object->type)
        *known = look_up(object->type);
    return *known;
}

bool lt_is_exactly(const py_object *object, const char *name) {
    return !(object->type->flags & PY_HEAP_TYPE) && strcmp(object->type->name, name) == 0 &&
           is_interpreters(object->type);
}

size_t lt_length_of(py_object *object) {
    const lt_object_layout *layout = lt_traits_of(object).layout;
    if (layout->kind == LT_CACHE) {
        py_object *table = PY_FIELD(py_object *, object, layout->child);
        return table ? lt_length_of(table) : 0;
    }
    if (layout->kind != LT_ARRAY)
        return layout->length ? PY_FIELD(size_t, object, layout->length) : 0;
    size_t elements = 1;
    for (int i = 0; i < PY_FIELD(int, object, ARRAY_DIMENSIONS); i++)
        elements *= PY_FIELD(size_t *, object, ARRAY_SHAPE)[i];
    return elements;
}

long long lt_handle_of(py_object *object, const lt_handle *handle) {
    py_object *number = lt_attribute(object, handle->attribute);
    int overflow;
    return number && lt_is_exactly(number, "int") ? py.PyLong_AsLongLongAndOverflow(number, &overflow) : -1;
}

void lt_traverse(py_object *object, py_visit visit, void *context) {
    const py_type *type = object->type;
    if (type->flags & PY_HAVE_GC && type->traverse && (!type->is_gc || type->is_gc(object)))
        type->traverse(object, visit, context);
}

bool lt_is_globals(py_object *dict) {
    ssize_t position = 0;
    py_object *first, *value;
    return py.PyDict_Next(dict, &position, &first, &value) && lt_str_is(first, "__name__");
}
