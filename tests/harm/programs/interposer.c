/* A user's own library, which wraps calls through RTLD_NEXT and loads a plugin along its own RUNPATH. */
#include <dlfcn.h>
#include <stdio.h>
#include <sys/mman.h>

int mappings_seen;

void *mmap(void *address, size_t size, int protection, int flags, int descriptor, off_t offset) {
    mappings_seen += size == 8192;
    return ((__typeof__(&mmap))dlsym(RTLD_NEXT, "mmap"))(address, size, protection, flags, descriptor, offset);
}

int puts(const char *text) {
    fputs("wrapped: ", stdout);
    return ((__typeof__(&puts))dlsym(RTLD_NEXT, "puts"))(text);
}

int room_of(const char *name) {
    void *plugin = dlopen(name, RTLD_NOW);
    return plugin ? ((int (*)(void))dlsym(plugin, "plugin_room"))() : 0;
}
