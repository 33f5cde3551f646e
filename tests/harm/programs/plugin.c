/* Allocates while it is loaded, called and unloaded. Builds differ in the size of a frame. */
#include "common.h"

__attribute__((constructor, destructor)) static void come_and_go(void) {
    use_heap();
}

int plugin_room(void) {
    volatile char room[ROOM];
    room[0] = 0;
    use_heap();
    return ROOM + room[0];
}
