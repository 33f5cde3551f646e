/* Asks in every way whether a runtime is loaded, and looks up names that the shim must leave alone. Built as a program,
 * and as a library that is opened RTLD_LOCAL. Its output must be the same traced and untraced. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

extern int hipMalloc(void **, size_t) __attribute__((weak));

int only_here;

static void show(const char *how, void *handle, const char *name) {
    void *found = dlsym(handle, name);
    const char *error = dlerror();
    printf("%s %s: %s, %s\n", how, name, found ? "found" : "absent",
           error && strstr(error, name) ? "error" : "no error");
}

static const char *file_of(void *address) {
    Dl_info module;
    return address && dladdr(address, &module) ? strrchr(module.dli_fname, '/') : "none";
}

int main(int count, char **arguments) {
    const char *names[] = {"cuMemAlloc_v2", "aclrtMalloc", "_ZN3c109alloc_cpuEm", "InitPlugin", "only_here", "puts"};
    printf("weak: %s\n", hipMalloc ? "found" : "absent");
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
            show("default", RTLD_DEFAULT, names[i]);
            show("next", RTLD_NEXT, names[i]);
            show("program", dlopen(NULL, RTLD_LAZY), names[i]);
        }
        if (count > 1)
            dlopen(arguments[1], RTLD_LAZY | RTLD_GLOBAL);
    }
    printf("next puts is in %s\n", file_of(dlsym(RTLD_NEXT, "puts")));
    return fflush(stdout);
}
