/* A file of its own, because core/libc.h binds the name dlclose to the C library's.
 * Unlike dlopen and dlsym, dlclose does not care who calls it. */
#include "stacks/unloading.h"

__attribute__((visibility("default"))) int dlclose(void *handle) {
    lt_unload_begins();
    int result = lt_real_dlclose(handle);
    lt_unload_ends();
    return result;
}
