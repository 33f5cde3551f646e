/* Walks the calling thread's native frames. A step is one probe of the cache and two loads. */
#ifndef LT_NATIVE_FRAMES_H
#define LT_NATIVE_FRAMES_H

#include "stacks/cache.h"
#include "stacks/definitions.h"
#include "stacks/machine.h"

enum lt_role { LT_IN_LIBRARY, LT_IN_INTERPRETER, LT_IN_EVAL_LOOP, LT_HIDDEN_FRAME };

/* All that follows from a return address: lt_rule packed small, and what to show. */
typedef union {
    lt_cached cached;
    struct {
        uint64_t owner;
        uint32_t position;
        int32_t cfa_offset;
        int64_t return_offset : 24;
        uint64_t return_base : 3, cfa_base : 3, cfa_is_stored : 1, is_signal : 1;
        uint64_t is_plain : 1; /* an ordinary call, with both registers saved relative to the CFA or unchanged */
        uint64_t role : 2, fp_base : 3, : 2;
        int64_t fp_offset : 24;
    };
} lt_native_frame;

_Static_assert(sizeof(lt_native_frame) == sizeof(lt_cached), "a native frame fills one entry of the cache");

/* False if there can be no native frames. */
bool lt_native_init(void);
void lt_native_after_fork(void);

/* Rules from one era are not used in the next. Take it once for each walk. */
uint64_t lt_native_era(void);

lt_native_frame lt_native_learn(uintptr_t pc, uint64_t key, lt_owner_text *text);

static inline lt_native_frame lt_native_at(uintptr_t pc, uint64_t era, lt_owner_text *text) {
    uint64_t key = (pc ^ era) * 0x9e3779b97f4a7c15ULL;
    lt_native_frame frame;
    return LT_LIKELY(lt_cache_find(key, &frame.cached)) ? frame : lt_native_learn(pc, key, text);
}

/* The caller's registers, with a pc of 0 if there is none. */
lt_registers lt_native_step_slowly(lt_registers registers, lt_native_frame frame);

/* Moves to the caller. False at the end of the stack, or of what can be trusted. */
static inline bool lt_native_step(lt_registers *registers, lt_native_frame frame) {
    if (LT_UNLIKELY(!frame.is_plain)) {
        *registers = lt_native_step_slowly(*registers, frame);
        return registers->pc != 0;
    }
    uintptr_t cfa = (frame.cfa_base == LT_FROM_SP ? registers->sp : registers->fp) + (uintptr_t)frame.cfa_offset;
    if (cfa <= registers->sp)
        return false;
    uintptr_t return_address = lt_plain_address(lt_load(cfa + (uintptr_t)frame.return_offset));
    if (frame.fp_base == LT_FROM_CFA)
        registers->fp = lt_load(cfa + (uintptr_t)frame.fp_offset);
    *registers = (lt_registers){return_address - 1, cfa, registers->fp, 0};
    return return_address > 1;
}

#endif
