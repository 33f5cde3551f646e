#include "agent/python.h"

#include <dlfcn.h>

#include "stacks/interpreter.h"
#include "stacks/layout.h"

_Static_assert(offsetof(py_type, flags) == 168 && offsetof(py_type, mro) == 344, "as in PyTypeObject");

lt_python_api py;

void *lt_python_symbol(const char *name) {
    void *found = lt_real_dlsym()(RTLD_DEFAULT, name);
    if (!found)
        dlerror();
    return found;
}

bool lt_python_api_load(void) {
#define PY_LOAD_VARIABLE(type, name, symbol)                                                                           \
    if (!(py.name = lt_python_symbol(symbol)))                                                                         \
        return false;
#define PY_LOAD(result, name, ...) PY_LOAD_VARIABLE(result, name, #name)
    PY_FUNCTIONS(PY_LOAD)
    PY_VARIABLES(PY_LOAD_VARIABLE)
    return lt_python_version() && !lt_python.is_free_threaded;
}

void lt_python_keep(py_object **slot, py_object *object) {
    py_object *old = *slot;
    py.Py_IncRef(object);
    *slot = object;
    py.Py_DecRef(old);
}
