/* The table lies in the module's state or, from 3.10, in the interpreter's. It is found by the handler that the agent
 * has just registered. */
#include "agent/holders/exit_handlers.h"

#include "agent/interpreter_state.h"
#include "agent/native.h"
#include "stacks/interpreter.h"
#include "stacks/layout.h"
#include "stacks/memory.h"

#define FIRST_ROOM 32

typedef struct {
    py_object *function, *arguments, *keywords;
} handler;

typedef struct {
    handler **handlers; /* NULL where one was removed */
    int count, room;
} table;

static const table *handlers;
static py_object *const *list; /* from 3.14: of tuples, the newest first */

static bool is_table(uintptr_t at, const py_object *newest) {
    const table *one = (const table *)at;
    return one->room >= FIRST_ROOM && !(one->room & (one->room - 1)) && one->count > 0 && one->count <= one->room &&
           lt_load(lt_load((uintptr_t)(one->handlers + one->count - 1))) == (uintptr_t)newest;
}

static bool is_list(uintptr_t at, const py_object *newest) {
    enum { LENGTH = 16, ITEMS = 24 };
    static uintptr_t list_type;
    if (!list_type)
        list_type = (uintptr_t)lt_python_symbol("PyList_Type");
    uintptr_t object = lt_peek(at);
    return object % 16 == 0 && lt_load(object + lt_python.layout.object_type) == list_type &&
           lt_load(object + LENGTH) &&
           lt_load(lt_load(lt_load(object + ITEMS)) + lt_python.layout.tuple_items) == (uintptr_t)newest;
}

py_object *lt_native_find_exit_handlers(py_object *module, py_object *arguments) {
    (void)module;
    py_object *atexit, *newest;
    if (!py.PyArg_ParseTuple(arguments, "OO", &atexit, &newest))
        return NULL;
    if (lt_python_version() < 0x030a) {
        uintptr_t state = (uintptr_t)py.PyModule_GetState(atexit);
        handlers = state && is_table(state, newest) ? (const table *)state : NULL;
    } else if (lt_python_version() < 0x030e) {
        handlers = (const table *)lt_find_in_interpreter(sizeof(table), is_table, newest);
    } else {
        list = (py_object *const *)lt_find_in_interpreter(sizeof *list, is_list, newest);
    }
    return PY_NONE;
}

void lt_each_exit_handler(void (*callback)(py_object *, void *), void *context) {
    for (int i = 0; handlers && i < handlers->count; i++) {
        const handler *one = handlers->handlers[i];
        py_object *parts[] = {one ? one->function : NULL, one ? one->arguments : NULL, one ? one->keywords : NULL};
        for (size_t part = 0; part < LT_COUNT(parts); part++)
            if (parts[part])
                callback(parts[part], context);
    }
    for (ssize_t i = 0; list && i < lt_count_items(*list); i++)
        for (ssize_t part = 0; part < lt_count_items(lt_item(*list, i)); part++)
            callback(lt_item(lt_item(*list, i), part), context);
}
