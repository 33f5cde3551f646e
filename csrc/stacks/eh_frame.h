/* Reads a module's unwind tables, which stripped libraries keep for C++ exceptions. */
#ifndef LT_EH_FRAME_H
#define LT_EH_FRAME_H

#include "stacks/dwarf.h"
#include "stacks/rule.h"

/* One function's FDE, with what it inherits from its CIE. */
typedef struct {
    uintptr_t start, size;
    uint64_t code_scale, data_scale, return_register;
    uint8_t encoding;
    bool has_extra_data, is_signal;
    lt_reader common_program, program;
} lt_description;

/* `index` is the module's .eh_frame_hdr. False if nothing describes `pc`, or the tables are damaged. */
bool lt_eh_frame_rule(uintptr_t index, size_t index_size, uintptr_t pc, lt_rule *rule);

/* Runs the description's call frame instructions as far as `pc`. */
bool lt_run_description(const lt_description *description, uintptr_t pc, lt_rule *rule);

#endif
