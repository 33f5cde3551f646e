/* What probe.c offers to the test programs. */
#include <stddef.h>
#include <stdint.h>

/* Captures the caller's stack, and logs its key under `label`. */
uint64_t probe_mark(const char *label);

/* Captures without logging the key. Definitions are still logged. */
uint64_t probe_capture(void);

/* Drops the next `count` definitions, as a full ring would. */
void probe_drop(int count);

void probe_set_origin(uint64_t origin);
