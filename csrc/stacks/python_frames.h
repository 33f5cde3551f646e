/* Walks the calling thread's Python frames, from the innermost outward. */
#ifndef LT_PYTHON_FRAMES_H
#define LT_PYTHON_FRAMES_H

#include "stacks/layout.h"
#include "stacks/memory.h"
#include "stacks/workspace.h"

typedef struct {
    uintptr_t code;      /* 0 for a frame that tracebacks do not show either */
    int32_t offset;      /* in bytes, of the instruction that it runs */
    bool ends_eval_loop; /* the next frame is run by another native call of the eval loop */
} lt_python_frame;

/* The innermost frame's address, or 0. */
uintptr_t lt_python_innermost(void);

/* Where the instructions begin in the copy of `code` that a frame runs; 0 if the frame is not in that copy. */
uintptr_t lt_python_copy_of(uintptr_t code, uintptr_t frame);

/* Reads the frame at `address`, and returns its caller's address or 0. */
static inline uintptr_t lt_python_step(uintptr_t address, lt_python_frame *frame) {
    const lt_layout *layout = &lt_python.layout;
    *frame = (lt_python_frame){.ends_eval_loop = true};
    if (!lt_readable(address, layout->frame_size))
        return 0;
    uintptr_t caller = lt_peek(address + layout->frame_back);
    uint8_t owner = lt_peek8(address + layout->frame_owner);
    if (layout->owned_by_eval_loop) {
        if (owner >= layout->owned_by_eval_loop)
            return layout->has_base_frame && caller && !lt_load(caller + layout->frame_back) ? 0 : caller;
        frame->ends_eval_loop = false;
    } else if (layout->frame_is_entry) {
        frame->ends_eval_loop = lt_peek8(address + layout->frame_is_entry);
    }

    uintptr_t code = lt_peek(address + layout->frame_code) & ~(uintptr_t)layout->reference_tags;
    /* 3.12 publishes an eval loop's frame before it fills it in. What is there may lead in a circle, at a system call
     * a step. */
    if (!lt_readable(code, layout->code_size))
        return 0;
    if (lt_peek(code + layout->object_type) != lt_python.code_type)
        return caller;
    if (layout->code_instructions) {
        uintptr_t first = code + layout->code_instructions;
        if (LT_UNLIKELY(layout->code_copies) && !(first = lt_python_copy_of(code, address)))
            return caller;
        frame->offset = (int32_t)(lt_peek(address + layout->frame_instruction) - first);
        bool started = frame->offset >= 2 * (int64_t)lt_peek32(code + layout->code_first_traceable);
        if (!started && owner != layout->owned_by_generator)
            return caller;
    } else {
        frame->offset = (int32_t)(lt_peek32(address + layout->frame_instruction) * layout->instruction_scale);
    }
    frame->code = code;
    return caller;
}

/* Starts to fetch what lt_python_resolve will read, while the walk goes on. */
static inline void lt_python_prefetch(uintptr_t code) {
    const lt_layout *layout = &lt_python.layout;
    const uintptr_t parts[] = {lt_peek(code + layout->code_file) + layout->text_hash,
                               lt_peek(code + layout->code_name) + layout->text_hash,
                               lt_peek(code + layout->code_lines) + layout->object_size};
    for (size_t index = 0; index < LT_COUNT(parts); index++) {
        __builtin_prefetch((const void *)parts[index]);
        __builtin_prefetch(&lt_known_pages[(parts[index] >> LT_PAGE_SHIFT) % LT_KNOWN_PAGES]);
    }
}

/* The function and line of an instruction. The owner is 0 if the code object is damaged. */
lt_frame lt_python_resolve(uintptr_t code, int32_t offset, lt_workspace *workspace);

#endif
