#include "stacks/frequent.h"

#include "core/rate.h"
#include "core/ring.h"
#include "stacks/python_frames.h"
#include "stacks/stacks.h"

#define FULL_STACKS_A_PERIOD 256
#define FULL_STACKS_WHILE_BUSY 16 /* after a period that had more calls than that */
#define MEMO_BITS 10

/* Naming the frames costs more than walking them, so a stack is remembered under the addresses of its code objects.
 * Those addresses may be used again by other code, so a memo lasts one period. A torn one fails its check. */
typedef struct {
    uint64_t check, stack;
} memo;

static memo memos[1 << MEMO_BITS];
static LT_THREAD_LOCAL lt_rate calls;

/* Leaves each frame's code in `owner` and its offset in `position`. 0 if there are none, or too many. */
static size_t walk(lt_frame *frames, uint64_t *hash) {
    size_t count = 0;
    uintptr_t next = lt_python_innermost();
    for (size_t steps = 0; next && steps < LT_INNER_FRAMES; steps++) {
        lt_python_frame frame;
        next = lt_python_step(next, &frame);
        if (frame.code) {
            frames[count++] = (lt_frame){frame.code, (uint32_t)frame.offset};
            *hash = lt_mix(lt_mix(*hash, frame.code), (uint32_t)frame.offset);
        }
    }
    return next ? 0 : count;
}

static uint64_t python_stack(lt_workspace *workspace, uint64_t origin) {
    uint64_t hash = lt_mix(lt_mix(1, (uint64_t)lt_current_edition() << 32 | calls.period), origin);
    size_t count = walk(workspace->frames, &hash);
    if (!count)
        return 0;
    memo *known = &memos[hash >> (64 - MEMO_BITS)];
    uint64_t stack = __atomic_load_n(&known->stack, __ATOMIC_RELAXED);
    if (__atomic_load_n(&known->check, __ATOMIC_RELAXED) == hash + stack)
        return stack;
    for (lt_frame *frame = workspace->frames; frame < workspace->frames + count; frame++) {
        *frame = lt_python_resolve(frame->owner, (int32_t)frame->position, workspace);
        if (!frame->owner)
            return 0;
    }
    stack = lt_define_stack(origin, workspace->frames, count);
    __atomic_store_n(&known->stack, stack, __ATOMIC_RELAXED);
    __atomic_store_n(&known->check, hash + stack, __ATOMIC_RELAXED);
    return stack;
}

uint64_t lt_stack_capture_frequent(void) {
    lt_count_event(&calls);
    uint32_t full_stacks = calls.events_before > FULL_STACKS_A_PERIOD ? FULL_STACKS_WHILE_BUSY : FULL_STACKS_A_PERIOD;
    const lt_ring_header *ring = lt_ring();
    lt_workspace *workspace = ring && calls.events > full_stacks ? lt_workspace_claim() : NULL;
    if (!workspace)
        return lt_stack_capture();
    lt_follow_edition(ring);
    uint64_t origin = lt_origin(ring);
    uint64_t stack = python_stack(workspace, origin);
    lt_workspace_release(workspace);
    return stack ? stack : lt_stack_capture();
}
