/* Finds the definitions that the shim's exports hide. Frameworks load their libraries RTLD_LOCAL, where RTLD_NEXT
 * does not look, and one process may hold two copies of a library. So the answer depends on who calls. */
#ifndef LT_LOOKUP_H
#define LT_LOOKUP_H

#include "core/shim.h"

#define LT_CALLER ((uintptr_t)__builtin_return_address(0))

typedef struct {
    uintptr_t start, size; /* of the calling module; `size` is written last */
    void *definition;
} lt_caller_binding;

typedef struct {
    const char *name;
    unsigned claimed;
    lt_caller_binding callers[12];
} lt_symbol;

/* What `caller` would have been bound to without the shim, or NULL. These leave errno alone and no dlerror behind. */
void *lt_visible_definition(const char *name, uintptr_t caller);

/* The definition of `name` in the library that holds `address`, or in what that library needs. */
void *lt_definition_beside(const char *name, uintptr_t address);

bool lt_in_shim(const void *address);

/* The definition that a call of `found`, the loader's answer for `name`, will reach. A program that is not
 * position-independent, as Debian's Python, lends its own stub as the address of a function that it points to. */
void *lt_behind_stub(void *found, const char *name);

/* The first result that is not NULL, in the order of loading. The program's own path is empty. */
void *lt_find_in_libraries(void *(*visit)(const char *path, const void *context), const void *context);

void *lt_bind_caller(lt_symbol *symbol, uintptr_t caller);

/* The function that a hook passes its call on to. NULL only if no loaded library defines it. */
static inline void *lt_definition(lt_symbol *symbol, uintptr_t caller) {
    for (size_t i = 0; i < LT_COUNT(symbol->callers); i++) {
        const lt_caller_binding *known = &symbol->callers[i];
        uintptr_t size = __atomic_load_n(&known->size, __ATOMIC_ACQUIRE);
        if (LT_LIKELY(size && caller - known->start < size))
            return known->definition;
    }
    return lt_bind_caller(symbol, caller);
}

/* As lt_definition, for a function that has no way to report failure. Ends the process as the loader would. */
_Noreturn void lt_undefined(const char *name);
static inline void *lt_required_definition(lt_symbol *symbol, uintptr_t caller) {
    void *definition = lt_definition(symbol, caller);
    if (LT_UNLIKELY(!definition))
        lt_undefined(symbol->name);
    return definition;
}

#endif
