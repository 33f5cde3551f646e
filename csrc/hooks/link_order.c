/* ASan's shared runtime ends the process unless it is the first library that dl_iterate_phdr lists. It asks while it
 * starts, before the shim's constructor, and is then shown the list that it would see untraced. Turning its check off
 * would take an option, which the job's ASAN_OPTIONS or the program's own defaults can displace. */
#include <link.h>

#include "core/shim.h"

extern LT_HIDDEN const char __ehdr_start[];
extern __attribute__((weak, visibility("default"))) void __asan_init(void);

typedef struct {
    int (*callback)(struct dl_phdr_info *, size_t, void *);
    void *context;
} listing;

static int call_unless_shim(struct dl_phdr_info *library, size_t size, void *data) {
    const listing *given = data;
    return library->dlpi_addr == (uintptr_t)__ehdr_start ? 0 : given->callback(library, size, given->context);
}

LT_SLOW static int list_without_shim(listing given) {
    return LT_REAL(dl_iterate_phdr)(call_unless_shim, &given);
}

LT_EXPORT int dl_iterate_phdr(int (*callback)(struct dl_phdr_info *, size_t, void *), void *context) {
    if (LT_UNLIKELY(__asan_init && !lt_has_started()))
        return list_without_shim((listing){callback, context});
    return LT_REAL(dl_iterate_phdr)(callback, context);
}
