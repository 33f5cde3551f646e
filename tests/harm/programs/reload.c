/* Two threads load and unload two libraries, which keep taking each other's addresses. */
#include <dlfcn.h>

#include "common.h"

static void *reload(void *path) {
    long total = 0;
    for (int round = 0; round < 200; round++) {
        void *plugin = dlopen(path, RTLD_NOW);
        total += ((int (*)(void))dlsym(plugin, "plugin_room"))();
        CHECK(dlclose(plugin) == 0 && !dlopen(path, RTLD_NOW | RTLD_NOLOAD));
    }
    return (void *)total;
}

int main(void) {
    pthread_t first = start(reload, getenv("FIRST_PLUGIN")), second = start(reload, getenv("SECOND_PLUGIN"));
    printf("%ld %ld\ndone\n", (long)join(first), (long)join(second));
}
