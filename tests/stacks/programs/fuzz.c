/* Feeds damaged tables, stacks and frames to the readers. Its arguments are a seed and a number of rounds.
 * It prints how many inputs of each kind got past the first check, to show that the damage is not all fatal. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "stacks/eh_frame.h"
#include "stacks/lines.h"
#include "stacks/modules.h"
#include "stacks/native_frames.h"
#include "stacks/python_frames.h"

static const lt_layout layouts[] = {
#include "stacks/layouts.inc"
};

static uint64_t state;
static lt_workspace workspace;
static lt_module libc;
static const Elf64_Phdr *libc_code;

static uint64_t below(uint64_t limit) {
    state = lt_mix(state, 0x1234567);
    return (state >> 8) % limit;
}

static uintptr_t code_address(void) {
    return libc.bias + libc_code->p_vaddr + below(libc_code->p_memsz);
}

/* Memory that ends exactly at a page that cannot be read. */
static uint8_t *guarded(size_t size) {
    size_t page = (size_t)getpagesize(), pages = (size + page - 1) / page * page;
    uint8_t *memory = mmap(NULL, pages + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(memory + page, pages, PROT_READ | PROT_WRITE);
    return memory + page + pages - size;
}

static const Elf64_Phdr *segment_holding(uintptr_t address) {
    const Elf64_Phdr *at = libc.segments;
    while (at->p_type != PT_LOAD || address - libc.bias - at->p_vaddr >= at->p_memsz)
        at++;
    return at;
}

/* A copy of the C library's own tables, a few more of whose bytes change in each round. */
static size_t fuzz_tables(size_t rounds) {
    const Elf64_Phdr *index = lt_module_segment(&libc, PT_GNU_EH_FRAME);
    const uint8_t *original = (const uint8_t *)(libc.bias + index->p_vaddr);
    const Elf64_Phdr *segment = segment_holding((uintptr_t)original);
    size_t size = segment->p_vaddr + segment->p_memsz - index->p_vaddr, found = 0;
    uint8_t *copy = guarded(size);
    for (size_t round = 0; round < rounds; round++) {
        if (round % 2000 == 0)
            memcpy(copy, original, size);
        for (int change = 0; change < 8; change++)
            copy[below(size)] = (uint8_t)below(256);
        lt_rule rule;
        uintptr_t pc = code_address() + (uintptr_t)copy - (uintptr_t)original;
        found += lt_eh_frame_rule((uintptr_t)copy, index->p_memsz, pc, &rule);
    }
    return found;
}

static size_t fuzz_programs(size_t rounds) {
    uint8_t *end = guarded(64) + 64;
    size_t found = 0;
    for (size_t round = 0; round < rounds; round++) {
        uint8_t *start = end - below(64);
        for (uint8_t *at = start; at < end; at++)
            *at = (uint8_t)below(below(2) ? 0x17 : 256);
        lt_description description = {.code_scale = below(5),
                                      .data_scale = state,
                                      .return_register = 16,
                                      .encoding = (uint8_t)below(256),
                                      .program = {(uintptr_t)start, (uintptr_t)end, false}};
        lt_rule rule;
        found += lt_run_description(&description, below(1000), &rule);
        lt_line_at(below(3), start, (size_t)(end - start), (uint32_t)state, (int32_t)below(2000) - 10);
    }
    return found;
}

#define WORDS 1024

static uintptr_t inside(const uintptr_t *words) {
    return (uintptr_t)words + below(WORDS + 8) * 8 + (below(16) ? 0 : below(8));
}

static size_t fuzz_stacks(size_t rounds) {
    uintptr_t *words = (uintptr_t *)guarded(WORDS * 8);
    size_t steps = 0;
    for (size_t round = 0; round < rounds; round++) {
        for (int change = 0; change < 8; change++)
            words[below(WORDS)] = below(4) ? code_address() : below(2) ? inside(words) : state;
        lt_registers registers = {code_address(), inside(words), inside(words), code_address()};
        for (int depth = 0; depth < 100; depth++, steps++)
            if (!lt_native_step(&registers, lt_native_at(registers.pc, lt_native_era(), &workspace)))
                break;
    }
    return steps;
}

static size_t fuzz_python(size_t rounds) {
    uintptr_t *words = (uintptr_t *)guarded(WORDS * 8);
    size_t resolved = 0;
    lt_python.code_type = 0x1000;
    for (size_t round = 0; round < rounds; round++) {
        lt_python.layout = layouts[below(LT_COUNT(layouts))];
        for (int change = 0; change < 8; change++) {
            uintptr_t choices[] = {inside(words), inside(words), lt_python.code_type, below(256), state, 0,
                                   UINTPTR_MAX};
            words[below(WORDS)] = choices[below(LT_COUNT(choices))];
        }
        uintptr_t address = inside(words);
        for (int depth = 0; address && depth < 100; depth++) {
            lt_python_frame frame;
            address = lt_python_step(address, &frame);
            resolved += frame.code && lt_python_resolve(frame.code, frame.offset, &workspace).owner;
        }
    }
    return resolved;
}

int main(int count, char **arguments) {
    uintptr_t in_libc = (uintptr_t)dlsym(RTLD_DEFAULT, "gnu_get_libc_version");
    if (count != 3 || !lt_module_at(in_libc, &libc))
        return 1;
    libc_code = segment_holding(in_libc);
    state = (uint64_t)atol(arguments[1]);
    size_t rounds = (size_t)atol(arguments[2]);
    printf("%zu\n", fuzz_tables(rounds));
    printf("%zu\n", fuzz_programs(rounds));
    printf("%zu\n", fuzz_stacks(rounds));
    printf("%zu\n", fuzz_python(rounds));
    return 0;
}
