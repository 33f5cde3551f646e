/* Names owners and stacks by their content, and sends each definition to the collector once. */
#ifndef LT_DEFINITIONS_H
#define LT_DEFINITIONS_H

#include "core/shim.h"

#define LT_PATH_BYTES 4096
#define LT_NAME_BYTES 512

/* Room to spell out an owner. Too large for a small thread's stack. */
typedef struct {
    char bytes[LT_PATH_BYTES + LT_NAME_BYTES];
} lt_owner_text;

/* While a frame is inside the shim, the top bit of its position tells that it is a Python frame. */
#define LT_PYTHON_POSITION ((uint64_t)1 << 63)

/* `text` is as in lt_owner_definition. False if the collector still lacks it, so that the caller must
 * ask again next time; `key` is set either way. */
bool lt_define_owner(enum lt_language language, const char *text, size_t size, uint64_t *key);

/* The owner of a frame that stands for others, such as "<frames left out>". */
uint64_t lt_placeholder(const char *name);

/* Returns the stack's key, or 0 for no frames and no origin. Overwrites `frames`. */
uint64_t lt_define_stack(uint64_t origin, lt_frame *frames, size_t count);

/* Sends a notice unless `sent` says that this was done. */
void lt_stacks_notice(bool *sent, const char *kind, const char *message);

#endif
