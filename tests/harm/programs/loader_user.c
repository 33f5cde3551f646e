/* Depends on the loader knowing who calls it, and on dlerror keeping its message. */
#include <dlfcn.h>

#include "common.h"

extern int mappings_seen;
int room_of(const char *name);

int main(void) {
    CHECK(!dlerror());
    use_kernel();
    CHECK(!dlopen("libplugin.so", RTLD_NOW));
    use_heap();
    close(open("/dev/null", O_RDONLY));
    const char *message = dlerror();
    CHECK(message && strstr(message, "libplugin.so") && !dlerror());

    CHECK(room_of("libplugin.so") == 160 && room_of("$ORIGIN/private/libplugin.so") == 160);
    CHECK(dlsym(RTLD_NEXT, "room_of") == (void *)room_of && !dlsym(RTLD_DEFAULT, "plugin_room"));
    CHECK(mappings_seen == 1);
    puts("done");
}
