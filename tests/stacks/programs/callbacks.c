/* A library that stands between Python frames, and one that never stops capturing. */
#include "probe.h"

static volatile int calls;

void call_back(void (*function)(void)) {
    function();
    calls++;
}

void capture_for_ever(void) {
    for (;;)
        probe_capture();
}
