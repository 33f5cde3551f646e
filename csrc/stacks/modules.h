/* Finds the library or program that holds an address, without the loader's lock. */
#ifndef LT_MODULES_H
#define LT_MODULES_H

#include <link.h>

#include "stacks/definitions.h"

typedef struct {
    uintptr_t bias; /* added to its ELF virtual addresses */
    const char *path;
    const Elf64_Phdr *segments;
    size_t segment_count;
} lt_module;

/* False if this loader cannot be read. */
bool lt_modules_init(void);

bool lt_module_at(uintptr_t address, lt_module *module);

bool lt_module_holds(const lt_module *module, uintptr_t address);

/* Its first segment of a type such as PT_GNU_EH_FRAME, or NULL. */
const Elf64_Phdr *lt_module_segment(const lt_module *module, uint32_t type);

/* As lt_define_owner. */
bool lt_module_define(const lt_module *module, lt_owner_text *text, uint64_t *key);

#endif
