#include "stacks/thread_local.h"

#include <dlfcn.h>

#include "stacks/modules.h"

typedef struct {
    uintptr_t function, loader;
    void **words; /* the calling thread's variables in the function's library */
    size_t count;
} search;

/* The list has the program and the libraries that it names, then the loader, and later all that came by dlopen. */
static int find_variables(struct dl_phdr_info *library, size_t size, void *context) {
    (void)size;
    search *wanted = context;
    lt_module module = {library->dlpi_addr, library->dlpi_name, library->dlpi_phdr, library->dlpi_phnum};
    if (!lt_module_holds(&module, wanted->function))
        return lt_module_holds(&module, wanted->loader);
    const Elf64_Phdr *segment = lt_module_segment(&module, PT_TLS);
    wanted->words = library->dlpi_tls_data;
    wanted->count = segment && wanted->words ? segment->p_memsz / sizeof(void *) : 0;
    return 1;
}

/* The variable has no exported name, so each word is changed in turn until the getter shows it. */
ptrdiff_t lt_thread_local_behind(void *(*getter)(void)) {
    search found = {(uintptr_t)getter, (uintptr_t)lt_real_dlsym()(RTLD_DEFAULT, "__tls_get_addr"), NULL, 0};
    dl_iterate_phdr(find_variables, &found);
    void *value = getter();
    for (void **word = found.words; word < found.words + found.count; word++) {
        if (*word != value)
            continue;
        *word = &found;
        bool shows = getter() == &found;
        *word = value;
        if (shows)
            return (ptrdiff_t)((uintptr_t)word - (uintptr_t)&lt_thread);
    }
    return 0;
}
