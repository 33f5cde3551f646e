#include "stacks/eh_frame.h"

#define SORTED_32_BIT_PAIRS 0x3b

/* Returns the FDE of the last function that starts at or before `pc`, or 0. */
static uintptr_t search_index(uintptr_t index, size_t size, uintptr_t pc) {
    const size_t longest_header = 4 + 2 * 10, header_size = size < longest_header ? size : longest_header;
    if (!lt_readable(index, header_size))
        return 0;
    lt_reader header = {index, index + header_size, false};
    uint8_t version = lt_read_fixed(&header, 1), section_encoding = lt_read_fixed(&header, 1);
    uint8_t count_encoding = lt_read_fixed(&header, 1), table_encoding = lt_read_fixed(&header, 1);
    lt_read_encoded(&header, section_encoding);
    size_t count = lt_read_encoded(&header, count_encoding);
    uintptr_t table = header.at;
    if (header.failed || version != 1 || table_encoding != SORTED_32_BIT_PAIRS || count > (index + size - table) / 8)
        return 0;

    /* The loader mapped all of the index, so its entries need no probes. */
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (index + (uintptr_t)(int32_t)lt_peek32(table + 8 * middle) <= pc)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? index + (uintptr_t)(int32_t)lt_peek32(table + 8 * low - 4) : 0;
}

/* The body of the CIE or FDE at `address`. */
static lt_reader open_record(uintptr_t address) {
    if (!lt_readable(address, 4) || !lt_readable(address + 4, lt_peek32(address)))
        return (lt_reader){.failed = true};
    return (lt_reader){address + 4, address + 4 + lt_peek32(address), false};
}

static bool read_augmentation(lt_reader letters, lt_reader data, lt_description *description) {
    for (uint8_t letter; (letter = lt_read_fixed(&letters, 1));) {
        if (letter == 'R')
            description->encoding = lt_read_fixed(&data, 1);
        else if (letter == 'P')
            lt_read_encoded(&data, lt_read_fixed(&data, 1));
        else if (letter == 'L')
            lt_read_fixed(&data, 1);
        else if (letter == 'S')
            description->is_signal = true;
    }
    return !data.failed;
}

static bool read_common(uintptr_t address, lt_description *description) {
    lt_reader reader = open_record(address);
    uint32_t id = lt_read_fixed(&reader, 4);
    uint8_t version = lt_read_fixed(&reader, 1);
    lt_reader letters = reader;
    while (lt_read_fixed(&reader, 1))
        continue;
    description->code_scale = lt_read_unsigned(&reader);
    description->data_scale = lt_read_signed(&reader);
    description->return_register = version == 1 ? lt_read_fixed(&reader, 1) : lt_read_unsigned(&reader);

    uint8_t first_letter = lt_read_fixed(&letters, 1);
    description->has_extra_data = first_letter == 'z';
    if (first_letter && (!description->has_extra_data ||
                         !read_augmentation(letters, lt_read_block(&reader, lt_read_unsigned(&reader)), description)))
        return false;
    description->common_program = reader;
    return !reader.failed && id == 0 && (version == 1 || version == 3);
}

static bool read_description(uintptr_t address, lt_description *description) {
    lt_reader reader = open_record(address);
    uint32_t back_to_common = lt_read_fixed(&reader, 4);
    if (!back_to_common || !read_common(address + 4 - back_to_common, description))
        return false;
    description->start = lt_read_address(&reader, description->encoding);
    description->size = lt_read_encoded(&reader, description->encoding);
    if (description->has_extra_data)
        lt_read_block(&reader, lt_read_unsigned(&reader));
    description->program = reader;
    return !reader.failed;
}

bool lt_eh_frame_rule(uintptr_t index, size_t index_size, uintptr_t pc, lt_rule *rule) {
    lt_description description = {0};
    return read_description(search_index(index, index_size, pc), &description) &&
           pc - description.start < description.size && lt_run_description(&description, pc, rule);
}
