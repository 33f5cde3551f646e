/* How to get from a native frame to its caller's. Three registers are enough for all that compilers emit. */
#ifndef LT_RULE_H
#define LT_RULE_H

#include "core/shim.h"

/* What an offset is added to. The CFA is the stack pointer as it was before the call. */
enum lt_base { LT_UNKNOWN, LT_UNCHANGED, LT_FROM_CFA, LT_FROM_SP, LT_FROM_FP };

typedef struct {
    int32_t offset;
    enum lt_base base;
} lt_place;

typedef struct {
    lt_place cfa, saved_fp, return_address;
    bool cfa_is_stored; /* `cfa` is where the CFA is kept, as in a function that realigns its stack */
} lt_row;

typedef struct {
    lt_row row;
    uintptr_t function; /* where it starts */
    bool is_fragment;   /* it starts with a frame in place: the cold part of another function */
    bool is_signal;     /* the kernel made this frame, and its caller was stopped, not calling */
} lt_rule;

#endif
