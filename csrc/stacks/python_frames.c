#include "stacks/python_frames.h"

#include "stacks/cache.h"
#include "stacks/interpreter.h"
#include "stacks/lines.h"

#define TABLE_END_BYTES 32

uintptr_t lt_python_innermost(void) {
    const lt_layout *layout = &lt_python.layout;
    uintptr_t thread = (uintptr_t)lt_python_thread();
    if (!thread)
        return 0;
    uintptr_t frame = lt_load(thread + layout->thread_frame);
    return layout->has_c_frames ? lt_load(frame + layout->c_frame_frame) : frame;
}

/* Another thread may replace the array of copies with a larger one. It frees the old one without waiting for a thread
 * that is in native code, so an entry counts only if the array is still in place afterwards. */
static uintptr_t copy_at(uintptr_t code, uint32_t index) {
    enum { ENTRIES = 8 }; /* their offset, behind the count */
    const uintptr_t *place = (const uintptr_t *)(code + lt_python.layout.code_copies);
    uintptr_t copies, copy;
    do {
        copies = __atomic_load_n(place, __ATOMIC_ACQUIRE);
        copy = index < lt_load(copies) ? lt_load(copies + ENTRIES + index * sizeof(void *)) : 0;
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
    } while (copies != __atomic_load_n(place, __ATOMIC_RELAXED));
    return copy;
}

/* A frame moves to its thread's copy in two stores, and a signal can come between them. */
uintptr_t lt_python_copy_of(uintptr_t code, uintptr_t frame) {
    const lt_layout *layout = &lt_python.layout;
    uint32_t index = lt_peek32(frame + layout->frame_copy);
    uintptr_t first = index ? copy_at(code, index) : code + layout->code_instructions;
    return lt_peek(frame + layout->frame_instruction) - first < 2 * lt_peek(code + layout->object_size) ? first : 0;
}

typedef struct {
    uintptr_t data;
    size_t length;
    unsigned width;
} characters;

/* At most `most` characters of a str; none if it cannot be read. */
static characters characters_of(uintptr_t text, size_t most) {
    const lt_layout *layout = &lt_python.layout;
    const characters none = {.width = 1};
    if (!lt_readable(text, layout->text_ascii_data))
        return none;
    uint32_t state = lt_peek32(text + layout->text_state);
    characters found = {.length = lt_peek(text + layout->text_length),
                        .width = (state & layout->text_kind_mask) >> __builtin_ctz(layout->text_kind_mask)};
    if (!(state & layout->text_compact_mask))
        found.data = lt_load(text + layout->text_other_data);
    else
        found.data = text + (state & layout->text_ascii_mask ? layout->text_ascii_data : layout->text_compact_data);
    if (found.length > most)
        found.length = most;
    bool sound = found.width == 1 || found.width == 2 || found.width == 4;
    return sound && lt_readable(found.data, found.length * found.width) ? found : none;
}

/* Python spells a file name's undecodable bytes as surrogates. They become those bytes again, so that the
 * collector can open the file. */
static char *put_character(char *out, uint32_t point) {
    if (point >= 0xdc80 && point <= 0xdcff) {
        *out++ = (char)point;
        return out;
    }
    if (!point || point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff))
        point = 0xfffd;
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    unsigned following = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *out++ = (char)(leads[following] | point >> 6 * following);
    while (following--)
        *out++ = (char)(0x80 | (point >> 6 * following & 63));
    return out;
}

/* Writes as much UTF-8 as fits, and a NUL. Returns the place after it. */
static char *put_text(char *out, size_t room, uintptr_t text) {
    const char *last_start = out + room - 5;
    characters source = characters_of(text, room);
    for (size_t index = 0; index < source.length && out <= last_start; index++) {
        uintptr_t at = source.data + index * source.width;
        out = put_character(out, source.width == 1 ? lt_peek8(at) : source.width == 2 ? lt_peek16(at) : lt_peek32(at));
    }
    *out++ = 0;
    return out;
}

/* Most names have been hashed by Python already. */
static inline uint64_t text_fingerprint(uintptr_t text) {
    uint64_t hash = lt_load(text + lt_python.layout.text_hash);
    if (hash != (uint64_t)-1)
        return hash;
    characters source = characters_of(text, LT_PATH_BYTES);
    return lt_hash_bytes(0, source.data, source.length * source.width);
}

static inline uint64_t table_fingerprint(uintptr_t table, size_t size) {
    if (size <= 2 * TABLE_END_BYTES)
        return lt_hash_bytes(0, table, size);
    return lt_hash_bytes(size, table, TABLE_END_BYTES) +
           lt_hash_bytes(table, table + size - TABLE_END_BYTES, TABLE_END_BYTES);
}

lt_frame lt_python_resolve(uintptr_t code, int32_t offset, lt_workspace *workspace) {
    const lt_layout *layout = &lt_python.layout;
    uintptr_t file = lt_peek(code + layout->code_file), name = lt_peek(code + layout->code_name);
    uintptr_t lines = lt_peek(code + layout->code_lines), table = lines + layout->bytes_data;
    uint32_t first_line = lt_peek32(code + layout->code_first_line);
    size_t size = lt_load(lines + layout->object_size);
    if (!lt_readable(table, size))
        return (lt_frame){0};

    /* Code is freed and its addresses are used again, so the key is made of content. */
    uint64_t key = lt_mix(lt_current_edition(), text_fingerprint(file));
    key = lt_mix(key, (uint64_t)first_line << 32 | (uint32_t)offset);
    key = lt_mix(lt_mix(key, text_fingerprint(name)), table_fingerprint(table, size));
    lt_cached cached;
    if (LT_LIKELY(lt_cache_find(key, &cached, &workspace->trail)))
        return (lt_frame){cached.words[0], cached.words[1]};

    uint32_t line = lt_line_at(layout->line_format, (const uint8_t *)table, size, first_line, offset);
    lt_frame frame = {.position = LT_PYTHON_POSITION | (line <= INT32_MAX ? line : 0)};
    char *text = workspace->text.bytes;
    char *end = put_text(put_text(text, LT_PATH_BYTES, file), LT_NAME_BYTES, name);
    if (lt_define_owner(LT_PYTHON, text, (size_t)(end - text), &frame.owner))
        lt_cache_store(key, (lt_cached){{frame.owner, frame.position}});
    return frame;
}
