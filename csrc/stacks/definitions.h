/* Names owners and stacks by their content, and sends each definition to the collector once in each edition. */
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

/* The collector forgets definitions that it has had no use for, and then raises the edition. Whatever remembers that
 * a definition was sent must have the edition in its key. */
extern LT_HIDDEN uint32_t lt_edition;

/* What this collector's editions count from. Each that attaches gets a range that none before it has used. */
extern LT_HIDDEN uint32_t lt_first_edition;

static inline uint32_t lt_current_edition(void) {
    return __atomic_load_n(&lt_edition, __ATOMIC_RELAXED);
}

/* Before each capture. A forked child keeps its parent's edition until the collector has seen its ring. */
static inline void lt_follow_edition(const lt_ring_header *ring) {
    uint32_t told = __atomic_load_n(&ring->edition, __ATOMIC_RELAXED);
    if (LT_UNLIKELY(lt_first_edition + told != lt_current_edition()) && told)
        __atomic_store_n(&lt_edition, lt_first_edition + told, __ATOMIC_RELAXED);
}

/* The stack that started this thread, or else this process; 0 if this collector was never told of it. */
static inline uint64_t lt_origin(const lt_ring_header *ring) {
    bool is_known = lt_thread.origin && lt_thread.origin_edition == lt_first_edition;
    return is_known ? lt_thread.origin : __atomic_load_n(&ring->origin, __ATOMIC_RELAXED);
}

/* `text` is as in lt_owner_definition. False if the collector still lacks it, so that the caller must
 * ask again next time; `key` is set either way. */
bool lt_define_owner(enum lt_language language, const char *text, size_t size, uint64_t *key);

/* The owner of a frame that stands for others, such as "<frames left out>". */
uint64_t lt_placeholder(const char *name);

/* Returns the stack's key, or 0 for no frames and no origin. Overwrites `frames`. */
uint64_t lt_define_stack(uint64_t origin, lt_frame *frames, size_t count);

#endif
