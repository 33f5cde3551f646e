/* DWARF's call frame instructions, followed for the CFA, the frame pointer and the return address alone. */
#include "stacks/eh_frame.h"
#include "stacks/machine.h"

enum {
    NOP = 0x00,
    SET_LOC,
    ADVANCE_LOC1,
    ADVANCE_LOC2,
    ADVANCE_LOC4,
    OFFSET_EXTENDED,
    RESTORE_EXTENDED,
    UNDEFINED,
    SAME_VALUE,
    REGISTER,
    REMEMBER_STATE,
    RESTORE_STATE,
    DEF_CFA,
    DEF_CFA_REGISTER,
    DEF_CFA_OFFSET,
    DEF_CFA_EXPRESSION,
    EXPRESSION,
    OFFSET_EXTENDED_SF,
    DEF_CFA_SF,
    DEF_CFA_OFFSET_SF,
    VAL_OFFSET,
    VAL_OFFSET_SF,
    VAL_EXPRESSION,
    NEGATE_RA_STATE = 0x2d,
    GNU_ARGS_SIZE,
    /* These three carry an operand in their low six bits. */
    ADVANCE_LOC = 0x40,
    OFFSET = 0x80,
    RESTORE = 0xc0,
};
enum { OP_DEREF = 0x06, OP_BREG0 = 0x70 };

typedef struct {
    const lt_description *description;
    lt_reader code;
    uintptr_t location;
    lt_row row, initial, remembered[4];
    size_t depth;
} machine;

static const lt_place unknown = {0, LT_UNKNOWN}, unchanged = {0, LT_UNCHANGED};

static enum lt_base base_of(uint64_t number) {
    return number == LT_DWARF_SP ? LT_FROM_SP : number == LT_DWARF_FP ? LT_FROM_FP : LT_UNKNOWN;
}

static void set_place(machine *state, uint64_t number, lt_place place) {
    if (number == LT_DWARF_FP)
        state->row.saved_fp = place;
    else if (number == state->description->return_register)
        state->row.return_address = place;
}

static void restore_place(machine *state, uint64_t number) {
    set_place(state, number, number == LT_DWARF_FP ? state->initial.saved_fp : state->initial.return_address);
}

static int32_t scaled_offset(machine *state, bool is_signed) {
    return (int32_t)(lt_read_number(&state->code, is_signed) * state->description->data_scale);
}

/* Understands "register plus offset", and leaves the operations after that in `rest`. */
static lt_place read_expression(machine *state, lt_reader *rest) {
    *rest = lt_read_block(&state->code, lt_read_unsigned(&state->code));
    enum lt_base base = base_of(lt_read_fixed(rest, 1) - OP_BREG0);
    int32_t offset = (int32_t)lt_read_signed(rest);
    return rest->failed ? unknown : (lt_place){offset, base};
}

static void define_cfa_by_expression(machine *state) {
    lt_reader rest;
    lt_place place = read_expression(state, &rest);
    state->row.cfa_is_stored = rest.at < rest.end;
    bool understood = !state->row.cfa_is_stored || (lt_read_fixed(&rest, 1) == OP_DEREF && rest.at == rest.end);
    state->row.cfa = understood ? place : unknown;
}

static void define_cfa(machine *state, uint8_t operation) {
    if (operation == DEF_CFA || operation == DEF_CFA_SF || operation == DEF_CFA_REGISTER) {
        state->row.cfa.base = base_of(lt_read_unsigned(&state->code));
        state->row.cfa_is_stored = false;
    }
    if (operation == DEF_CFA || operation == DEF_CFA_OFFSET)
        state->row.cfa.offset = (int32_t)lt_read_unsigned(&state->code);
    else if (operation != DEF_CFA_REGISTER)
        state->row.cfa.offset = scaled_offset(state, true);
}

/* The instructions whose first operand is a register. */
static void define_register(machine *state, uint8_t operation, uint64_t number) {
    lt_place place = unknown;
    lt_reader rest;
    switch (operation) {
    case OFFSET:
    case OFFSET_EXTENDED:
    case OFFSET_EXTENDED_SF:
        place = (lt_place){scaled_offset(state, operation == OFFSET_EXTENDED_SF), LT_FROM_CFA};
        break;
    case RESTORE:
    case RESTORE_EXTENDED:
        restore_place(state, number);
        return;
    case SAME_VALUE:
        place = unchanged;
        break;
    case EXPRESSION:
    case VAL_EXPRESSION:
        place = read_expression(state, &rest);
        if (operation == VAL_EXPRESSION || rest.at < rest.end)
            place = unknown;
        break;
    case REGISTER:
    case VAL_OFFSET:
    case VAL_OFFSET_SF:
        lt_read_unsigned(&state->code);
        break;
    }
    set_place(state, number, place);
}

static void execute(machine *state) {
    lt_reader *code = &state->code;
    uint8_t byte = lt_read_fixed(code, 1), operation = byte & 0xc0 ? byte & 0xc0 : byte;
    switch (operation) {
    case NOP:
    case NEGATE_RA_STATE:
        break;
    case GNU_ARGS_SIZE:
        lt_read_unsigned(code);
        break;
    case SET_LOC:
        state->location = lt_read_address(code, state->description->encoding);
        break;
    case ADVANCE_LOC:
        state->location += (byte & 63u) * state->description->code_scale;
        break;
    case ADVANCE_LOC1 ... ADVANCE_LOC4:
        state->location += lt_read_fixed(code, 1u << (operation - ADVANCE_LOC1)) * state->description->code_scale;
        break;
    case REMEMBER_STATE:
        if (state->depth < LT_COUNT(state->remembered))
            state->remembered[state->depth++] = state->row;
        else
            lt_read_fail(code);
        break;
    case RESTORE_STATE:
        if (state->depth)
            state->row = state->remembered[--state->depth];
        else
            lt_read_fail(code);
        break;
    case DEF_CFA ... DEF_CFA_OFFSET:
    case DEF_CFA_SF ... DEF_CFA_OFFSET_SF:
        define_cfa(state, operation);
        break;
    case DEF_CFA_EXPRESSION:
        define_cfa_by_expression(state);
        break;
    case OFFSET:
    case RESTORE:
        define_register(state, operation, byte & 63u);
        break;
    case OFFSET_EXTENDED ... REGISTER:
    case EXPRESSION ... OFFSET_EXTENDED_SF:
    case VAL_OFFSET ... VAL_EXPRESSION:
        define_register(state, operation, lt_read_unsigned(code));
        break;
    default:
        lt_read_fail(code);
    }
}

static bool run_to(machine *state, uintptr_t pc) {
    while (state->code.at < state->code.end && state->location <= pc)
        execute(state);
    return !state->code.failed;
}

bool lt_run_description(const lt_description *description, uintptr_t pc, lt_rule *rule) {
    machine state = {.description = description,
                     .code = description->common_program,
                     .row = {.saved_fp = unchanged, .return_address = unchanged}};
    if (!run_to(&state, UINTPTR_MAX))
        return false;
    state.initial = state.row;
    state.code = description->program;
    state.location = description->start;

    run_to(&state, description->start);
    bool is_fragment = state.row.cfa.offset != state.initial.cfa.offset;
    if (!run_to(&state, pc))
        return false;
    *rule = (lt_rule){state.row, description->start, is_fragment, description->is_signal};
    return true;
}
