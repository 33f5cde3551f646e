/* CPython's three formats for the table from bytecode to source lines. */
#ifndef LT_LINES_H
#define LT_LINES_H

#include "stacks/layout.h"

/* The line of the instruction `offset` bytes into the code. One that has no line gets the nearest before it. */
uint32_t lt_line_at(enum lt_line_format format, const uint8_t *table, size_t size, uint32_t first_line, int64_t offset);

#endif
