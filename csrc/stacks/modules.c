#include "stacks/modules.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "stacks/memory.h"

#define MOST_MODULES 65536
#define LONGEST_BUILD_ID 64

/* struct dl_find_object, which older headers lack. */
typedef struct {
    uint64_t flags;
    void *start, *end;
    struct link_map *map;
    uint64_t rest[12];
} found_object;

static int (*find_object)(void *address, found_object *found);
static uintptr_t first_map;
static size_t segments_field;
static char program_path[LT_PATH_BYTES];

/* A link map has had its program headers, the entry point and the headers' count side by side since glibc 2.0,
 * at a place that varies. The ELF header would not do: patchelf, which most wheels pass through, moves them. */
#define COUNT_AFTER_SEGMENTS 16

static int locate_segments_field(struct dl_phdr_info *program, size_t size, void *unused) {
    (void)size, (void)unused;
    for (size_t field = sizeof(struct link_map); field < 2048 && !segments_field; field += sizeof(void *))
        if (lt_load(first_map + field) == (uintptr_t)program->dlpi_phdr &&
            (uint16_t)lt_load(first_map + field + COUNT_AFTER_SEGMENTS) == program->dlpi_phnum)
            segments_field = field;
    return 1;
}

bool lt_modules_init(void) {
    const struct r_debug *loader = lt_real_dlsym()(RTLD_DEFAULT, "_r_debug");
    if (!loader)
        return false;
    first_map = (uintptr_t)loader->r_map;
    dl_iterate_phdr(locate_segments_field, NULL);
    find_object = lt_real_dlsym()(RTLD_DEFAULT, "_dl_find_object");
    /* Without a base, the loader was itself started as the program. */
    if (!getauxval(AT_BASE) || readlink("/proc/self/exe", program_path, sizeof program_path - 1) < 0)
        strncpy(program_path, program_invocation_name, sizeof program_path - 1);
    return segments_field != 0;
}

bool lt_module_holds(const lt_module *module, uintptr_t address) {
    for (const Elf64_Phdr *at = module->segments; at < module->segments + module->segment_count; at++)
        if (at->p_type == PT_LOAD && address - module->bias - at->p_vaddr < at->p_memsz)
            return true;
    return false;
}

const Elf64_Phdr *lt_module_segment(const lt_module *module, uint32_t type) {
    for (const Elf64_Phdr *at = module->segments; at < module->segments + module->segment_count; at++)
        if (at->p_type == type)
            return at;
    return NULL;
}

#define FIELD(map, name) lt_load((map) + offsetof(struct link_map, name))

static bool describe(uintptr_t map, uintptr_t address, lt_module *module) {
    if (!map)
        return false;
    uintptr_t segments = lt_load(map + segments_field), path = FIELD(map, l_name);
    size_t count = (uint16_t)lt_load(map + segments_field + COUNT_AFTER_SEGMENTS);
    if (segments % sizeof(void *) || !lt_readable(segments, count * sizeof(Elf64_Phdr)) || !lt_readable(path, 1))
        return false;
    *module = (lt_module){FIELD(map, l_addr), (const char *)path, (const Elf64_Phdr *)segments, count};
    return lt_module_holds(module, address);
}

/* Before glibc 2.35. Other threads may be changing the list, so only the two maps that can hold the address
 * are opened: code lies above its bias, or for a prelinked library below its dynamic section. */
static bool search_list(uintptr_t address, lt_module *module) {
    uintptr_t by_bias = 0, by_dynamic = 0, highest_bias = 0, lowest_dynamic = UINTPTR_MAX;
    uintptr_t map = first_map;
    for (size_t seen = 0; map && seen < MOST_MODULES; seen++, map = FIELD(map, l_next)) {
        uintptr_t bias = FIELD(map, l_addr), dynamic = FIELD(map, l_ld);
        if (bias <= address && (bias > highest_bias || !by_bias)) {
            highest_bias = bias;
            by_bias = map;
        }
        if (dynamic > address && dynamic < lowest_dynamic) {
            lowest_dynamic = dynamic;
            by_dynamic = map;
        }
    }
    return describe(by_bias, address, module) || describe(by_dynamic, address, module);
}

bool lt_module_at(uintptr_t address, lt_module *module) {
    found_object found;
    if (!segments_field)
        return false;
    if (!find_object)
        return search_list(address, module);
    return find_object((void *)address, &found) == 0 && describe((uintptr_t)found.map, address, module);
}

static char *put_path(char *out, const char *path) {
    size_t used = 0;
    if (!*path)
        path = program_path;
    if (*path != '/' && strchr(path, '/')) {
        int saved = errno;
        long with_end = syscall(SYS_getcwd, out, LT_PATH_BYTES / 2);
        errno = saved;
        if (with_end > 0) {
            used = (size_t)with_end;
            out[used - 1] = '/';
        }
    }
    size_t length = strnlen(path, LT_PATH_BYTES - 1 - used);
    memcpy(out + used, path, length);
    out[used + length] = 0;
    return out + used + length + 1;
}

static char *put_hex(char *out, uintptr_t bytes, size_t size) {
    for (size_t index = 0; index < size; index++) {
        *out++ = "0123456789abcdef"[lt_peek8(bytes + index) >> 4];
        *out++ = "0123456789abcdef"[lt_peek8(bytes + index) & 15];
    }
    return out;
}

/* Writes nothing if the notes hold no build id. */
static char *put_build_id(char *out, uintptr_t notes, size_t size, size_t alignment) {
    const size_t header = sizeof(Elf64_Nhdr), pad = alignment == 8 ? 7 : 3;
    if (!lt_readable(notes, size))
        return out;
    for (size_t at = 0; at + header <= size;) {
        size_t name_size = lt_peek32(notes + at), id_size = lt_peek32(notes + at + 4);
        size_t id = (at + header + name_size + pad) & ~pad;
        if (id + id_size > size)
            break;
        if (lt_peek32(notes + at + 8) == NT_GNU_BUILD_ID && name_size == 4 && id_size <= LONGEST_BUILD_ID &&
            !memcmp((const void *)(notes + at + header), "GNU", 4))
            return put_hex(out, notes + id, id_size);
        at = (id + id_size + pad) & ~pad;
    }
    return out;
}

bool lt_module_define(const lt_module *module, lt_owner_text *text, uint64_t *key) {
    char *id = put_path(text->bytes, module->path), *end = id;
    for (const Elf64_Phdr *at = module->segments; at < module->segments + module->segment_count && end == id; at++)
        if (at->p_type == PT_NOTE)
            end = put_build_id(id, module->bias + at->p_vaddr, at->p_filesz, at->p_align);
    *end++ = 0;
    return lt_define_owner(LT_NATIVE, text->bytes, (size_t)(end - text->bytes), key);
}
