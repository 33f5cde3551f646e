#include "linking/relocations.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool storing;

static uintptr_t dynamic_value(const struct link_map *library, ElfW(Sxword) tag) {
    for (const ElfW(Dyn) *entry = library->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The loader relocates these entries unless the dynamic section is read-only. */
const void *lt_dynamic_table(const struct link_map *library, ElfW(Sxword) tag) {
    uintptr_t value = dynamic_value(library, tag);
    return (const void *)(value && value < library->l_addr ? value + library->l_addr : value);
}

static void each_in(const struct link_map *library, ElfW(Sxword) table, ElfW(Sxword) size, size_t first,
                    void (*callback)(const lt_slot *)) {
    const ElfW(Sym) *symbols = lt_dynamic_table(library, DT_SYMTAB);
    const char *names = lt_dynamic_table(library, DT_STRTAB);
    const ElfW(Rela) *rows = lt_dynamic_table(library, table);
    size_t count = symbols && names && rows ? dynamic_value(library, size) / sizeof *rows : 0;
    for (size_t i = first; i < count; i++) {
        unsigned type = ELF64_R_TYPE(rows[i].r_info);
        uintptr_t place = library->l_addr + rows[i].r_offset;
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(rows[i].r_info)];
        bool is_address = type == LT_ADDRESS_IN_GOT || type == LT_CALL_IN_GOT || type == LT_ADDRESS_IN_DATA;
        if (is_address && place % sizeof(void *) == 0)
            callback(&(lt_slot){library, (void **)place, type, symbol, names + symbol->st_name});
    }
}

void lt_each_slot(const struct link_map *library, void (*callback)(const lt_slot *)) {
    each_in(library, DT_RELA, DT_RELASZ, dynamic_value(library, DT_RELACOUNT), callback);
    each_in(library, DT_JMPREL, DT_PLTRELSZ, 0, callback);
}

bool lt_begin_storing(void) {
    return !__atomic_test_and_set(&storing, __ATOMIC_ACQUIRE);
}

void lt_end_storing(void) {
    __atomic_clear(&storing, __ATOMIC_RELEASE);
}

typedef struct {
    uintptr_t address, page_mask;
    bool is_data, is_sealed; /* the loader makes some data read-only once it has filled it */
} protection_query;

static int find_protection(struct dl_phdr_info *module, size_t size, void *context) {
    (void)size;
    protection_query *query = context;
    for (const ElfW(Phdr) *segment = module->dlpi_phdr; segment < module->dlpi_phdr + module->dlpi_phnum; segment++) {
        uintptr_t start = module->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_W)
            query->is_data |= query->address >= start && query->address < end;
        if (segment->p_type == PT_GNU_RELRO)
            query->is_sealed |=
                query->address >= (start & query->page_mask) && query->address < (end & query->page_mask);
    }
    return query->is_data;
}

void lt_store_in_slot(void **place, void *value) {
    LT_ASSERT(__atomic_load_n(&storing, __ATOMIC_RELAXED));
    uintptr_t page_size = getpagesize(), page = (uintptr_t)place & -page_size;
    protection_query query = {(uintptr_t)place, -page_size, false, false};
    dl_iterate_phdr(find_protection, &query);
    if (!query.is_data || (query.is_sealed && syscall(SYS_mprotect, page, page_size, PROT_READ | PROT_WRITE)))
        return;
    __atomic_store_n(place, value, __ATOMIC_RELEASE);
    if (query.is_sealed)
        syscall(SYS_mprotect, page, page_size, PROT_READ);
}

struct link_map *lt_library_at(const void *address) {
    Dl_info unused;
    struct link_map *library;
    return dladdr1(address, &unused, (void **)&library, RTLD_DL_LINKMAP) ? library : NULL;
}
