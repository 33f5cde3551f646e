/* A bounded reader of DWARF's encodings. After a failure every read gives 0. */
#ifndef LT_DWARF_H
#define LT_DWARF_H

#include "stacks/memory.h"

typedef struct {
    uintptr_t at, end;
    bool failed;
} lt_reader;

static inline uint64_t lt_read_fail(lt_reader *reader) {
    reader->failed = true;
    reader->at = reader->end;
    return 0;
}

/* Takes the next `size` bytes as a reader of their own. */
static inline lt_reader lt_read_block(lt_reader *reader, uint64_t size) {
    if (size > reader->end - reader->at)
        size = lt_read_fail(reader);
    reader->at += size;
    return (lt_reader){reader->at - size, reader->at, reader->failed};
}

static inline uint64_t lt_read_fixed(lt_reader *reader, unsigned size) {
    lt_reader bytes = lt_read_block(reader, size);
    uint64_t value = 0;
    while (bytes.end > bytes.at)
        value = value << 8 | lt_peek8(--bytes.end);
    return value;
}

/* Sums and products of these stay unsigned, so that absurd input wraps around. */
static inline uint64_t lt_read_number(lt_reader *reader, bool is_signed) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = lt_read_fixed(reader, 1);
        value |= (byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return is_signed && byte & 0x40 && shift < 57 ? value | UINT64_MAX << (shift + 7) : value;
    }
    return lt_read_fail(reader);
}

static inline uint64_t lt_read_unsigned(lt_reader *reader) {
    return lt_read_number(reader, false);
}

static inline uint64_t lt_read_signed(lt_reader *reader) {
    return lt_read_number(reader, true);
}

/* The low half of a DW_EH_PE encoding says how a value is stored. */
static inline uint64_t lt_read_encoded(lt_reader *reader, uint8_t encoding) {
    switch (encoding & 15) {
    case 0x0:
    case 0x4:
    case 0xc:
        return lt_read_fixed(reader, 8);
    case 0x1:
        return lt_read_unsigned(reader);
    case 0x2:
        return lt_read_fixed(reader, 2);
    case 0x3:
        return lt_read_fixed(reader, 4);
    case 0x9:
        return lt_read_signed(reader);
    case 0xa:
        return (uint64_t)(int16_t)lt_read_fixed(reader, 2);
    case 0xb:
        return (uint64_t)(int32_t)lt_read_fixed(reader, 4);
    default:
        return lt_read_fail(reader);
    }
}

/* The high half says what it is relative to: nothing, or its own place. */
static inline uintptr_t lt_read_address(lt_reader *reader, uint8_t encoding) {
    if (encoding >> 4 > 1)
        return lt_read_fail(reader);
    uintptr_t base = encoding >> 4 ? reader->at : 0;
    return base + lt_read_encoded(reader, encoding);
}

#endif
