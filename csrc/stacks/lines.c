#include "stacks/lines.h"

/* Up to 3.9: pairs of the distance to where a line starts and the change of line. */
static uint32_t by_start(const uint8_t *table, size_t size, uint32_t line, int64_t offset) {
    for (size_t at = 0; at + 1 < size; at += 2) {
        offset -= table[at];
        if (offset < 0)
            break;
        line += (uint32_t)(int8_t)table[at + 1];
    }
    return line;
}

/* 3.10: pairs of a range's length and its change of line, where -128 means no line. */
static uint32_t by_range(const uint8_t *table, size_t size, uint32_t line, int64_t offset) {
    for (size_t at = 0; at + 1 < size && offset >= 0; at += 2) {
        offset -= table[at];
        if (table[at + 1] != 0x80)
            line += (uint32_t)(int8_t)table[at + 1];
    }
    return line;
}

/* Six bits a byte, least first, with the sign in the lowest bit. */
static uint32_t signed_number(const uint8_t *at, const uint8_t *end) {
    uint32_t value = 0;
    for (unsigned shift = 0; at < end && shift < 32; shift += 6) {
        value |= (uint32_t)(*at & 63) << shift;
        if (!(*at++ & 64))
            break;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* Since 3.11: only an entry's first byte has its top bit set, and it holds a form and a length. */
static uint32_t by_location(const uint8_t *table, size_t size, uint32_t line, int64_t offset) {
    enum { SAME_LINE = 10, TWO_LINES_ON = 12, NO_COLUMNS = 13, LONG = 14 };
    for (size_t at = 0; at < size && offset >= 0; at++) {
        if (!(table[at] & 0x80))
            continue;
        unsigned form = table[at] >> 3 & 15;
        offset -= 2 * ((table[at] & 7) + 1);
        if (form >= SAME_LINE && form <= TWO_LINES_ON)
            line += form - SAME_LINE;
        else if (form == NO_COLUMNS || form == LONG)
            line += signed_number(table + at + 1, table + size);
    }
    return line;
}

uint32_t lt_line_at(enum lt_line_format format, const uint8_t *table, size_t size, uint32_t first_line,
                    int64_t offset) {
    switch (format) {
    case LT_LINES_BY_START:
        return by_start(table, size, first_line, offset);
    case LT_LINES_BY_RANGE:
        return by_range(table, size, first_line, offset);
    default:
        return by_location(table, size, first_line, offset);
    }
}
