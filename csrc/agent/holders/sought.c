#include "agent/holders/sought.h"

#include "core/blocks.h"

#define MOST_BLOCKS (1u << 15)

static struct {
    size_t stack_count, block_count, slots;
    size_t one_in; /* where there are too many blocks, a sample of them stands for the rest */
    lt_sought_block *blocks;
    lt_sought_stack stacks[LT_MOST_SOUGHT_STACKS];
} sought;

static uint64_t hash_of(uintptr_t address) {
    return lt_mix(lt_mix(0, address), 0);
}

static lt_sought_block *slot_of(uintptr_t address) {
    for (size_t i = hash_of(address);; i++) {
        lt_sought_block *slot = &sought.blocks[i & (sought.slots - 1)];
        if (!slot->address || slot->address == address)
            return slot;
    }
}

static void count_block(uintptr_t address, const lt_block *block, void *unused) {
    (void)address, (void)unused;
    int position = lt_growth_position_of(block);
    if (position < 0)
        return;
    sought.stacks[position].bytes += lt_weight_of(block);
    sought.stacks[position].count++;
    sought.block_count++;
}

/* Other threads may have added blocks since they were counted. */
static void add_block(uintptr_t address, const lt_block *block, void *room) {
    int position = lt_growth_position_of(block);
    if (position < 0 || (hash_of(address) >> 40) % sought.one_in || !*(size_t *)room)
        return;
    --*(size_t *)room;
    float bytes = (float)(lt_weight_of(block) * (double)sought.one_in);
    *slot_of(address) = (lt_sought_block){address, bytes, (uint16_t)position, false};
}

bool lt_sought_begin(lt_purpose purpose) {
    sought.stack_count = lt_growth_choose(sought.stacks, purpose);
    sought.block_count = 0;
    lt_blocks_each(count_block, NULL);
    sought.one_in = sought.block_count / MOST_BLOCKS + 1;
    for (sought.slots = 256; sought.slots < 2 * sought.block_count / sought.one_in;)
        sought.slots *= 2;
    if (!(sought.blocks = lt_pages(sought.slots * sizeof *sought.blocks)))
        return false;
    size_t room = sought.slots * 3 / 4;
    lt_blocks_each(add_block, &room);
    return true;
}

void lt_sought_end(void) {
    lt_release_pages(sought.blocks, sought.slots * sizeof *sought.blocks);
    sought.blocks = NULL;
    lt_growth_end_search();
}

const lt_sought_stack *lt_sought_stacks(size_t *count) {
    *count = sought.stack_count;
    return sought.stacks;
}

const lt_sought_block *lt_claim(uintptr_t address) {
    lt_sought_block *block = slot_of(address);
    if (!block->address || block->claimed)
        return NULL;
    block->claimed = true;
    return block;
}

void lt_sought_found(const lt_sought_block *block, double factor) {
    sought.stacks[block->stack].found += block->bytes * factor;
}

double lt_unexplained_bytes(void) {
    double bytes = 0;
    for (const lt_sought_stack *one = sought.stacks; one < sought.stacks + sought.stack_count; one++)
        bytes += one->found < one->grown / 2 ? one->grown - one->found : 0;
    return bytes;
}
