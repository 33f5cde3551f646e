/* Reads a loaded library's dynamic tables, and changes the slots that the loader has filled. */
#ifndef LT_RELOCATIONS_H
#define LT_RELOCATIONS_H

#include <link.h>

#include "core/shim.h"

#if defined(__x86_64__)
enum { LT_ADDRESS_IN_GOT = R_X86_64_GLOB_DAT, LT_CALL_IN_GOT = R_X86_64_JUMP_SLOT, LT_ADDRESS_IN_DATA = R_X86_64_64 };
#else
enum {
    LT_ADDRESS_IN_GOT = R_AARCH64_GLOB_DAT,
    LT_CALL_IN_GOT = R_AARCH64_JUMP_SLOT,
    LT_ADDRESS_IN_DATA = R_AARCH64_ABS64
};
#endif

typedef struct {
    const struct link_map *library;
    void **place;
    unsigned type; /* one of the three above */
    const ElfW(Sym) * symbol;
    const char *name;
} lt_slot;

/* NULL if the library has none. */
const void *lt_dynamic_table(const struct link_map *library, ElfW(Sxword) tag);

/* Calls back with each slot that holds the address of a symbol. */
void lt_each_slot(const struct link_map *library, void (*callback)(const lt_slot *));

/* Two threads must not change one page's protection at once. False if another thread has its turn. */
bool lt_begin_storing(void);
void lt_end_storing(void);

/* Does nothing unless `place` is in a segment of data, so it never changes code. */
void lt_store_in_slot(void **place, void *value);

/* The library that holds `address`, or NULL. */
struct link_map *lt_library_at(const void *address);

#endif
