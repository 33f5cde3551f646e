/* Where one version of CPython keeps what the shim reads. Fields that a version lacks are 0.
 * The values are in layouts.inc, which scripts/python_layouts.py generates from the headers. */
#ifndef LT_LAYOUT_H
#define LT_LAYOUT_H

#include "core/shim.h"

enum lt_line_format { LT_LINES_BY_START, LT_LINES_BY_RANGE, LT_LINES_BY_LOCATION };

typedef struct {
    uint16_t version, free_threaded;
    uint16_t object_type, object_size, type_name, type_basic_size, tuple_items, bytes_data;
    uint16_t text_length, text_hash, text_state, text_ascii_data, text_compact_data, text_other_data;
    uint16_t text_kind_mask, text_compact_mask, text_ascii_mask;

    uint16_t thread_frame; /* the frame itself or, with `has_c_frames`, the struct that points to it */
    uint16_t has_c_frames;
    uint16_t c_frame_frame;
    uint16_t thread_profiler, thread_tracer, thread_in_tracer; /* before 3.12 */
    uint16_t thread_c_frame, uses_tracing; /* the second is in the first or, before 3.10, in the thread */

    uint16_t frame_size, frame_code, frame_back, frame_locals;
    uint16_t frame_instruction; /* an int index or, with `code_instructions`, a pointer */
    uint16_t instruction_scale; /* bytes for each unit of that index */
    uint16_t frame_is_entry;    /* 3.11: a flag on the first frame that an eval loop ran */
    uint16_t frame_owner, owned_by_generator;
    uint16_t owned_by_eval_loop;      /* since 3.12: this owner and higher ones mark a frame that ends an eval loop */
    uint16_t has_base_frame;          /* since 3.15 one more such frame, of no eval loop, ends each thread's chain */
    uint16_t frame_object_frame;      /* since 3.11 a frame object only points to the frame */
    uint16_t generator_finished;      /* since 3.11: this state of a generator and higher ones */
    uint16_t frame_copy, code_copies; /* free-threaded since 3.14: each thread runs its own copy of the instructions */
    uint16_t reference_tags;          /* since 3.14, the low bits of a frame's references */

    uint16_t code_size, code_file, code_name, code_first_line, code_lines, line_format;
    uint16_t code_instructions, code_first_traceable;
    uint16_t code_local_names, code_cell_names, code_free_names;
} lt_layout;

typedef struct {
    lt_layout layout; /* version 0: no known interpreter */
    uintptr_t code_type, eval_loop;
    bool is_free_threaded; /* known also without a layout */
    void *(*this_thread)(void);
    int (*is_finalizing)(void);
    const char *problem; /* for the user, if there is an interpreter but it cannot be read */
} lt_interpreter;

extern LT_HIDDEN lt_interpreter lt_python;

void lt_interpreter_init(void);

#endif
