/* Blocks of any resource: each enters the live set and the ring when it is made, and leaves both
 * when it is freed. Lock-free, and errno is left alone. */
#ifndef LT_BLOCKS_H
#define LT_BLOCKS_H

#include "core/shim.h"

#define LT_HEAP_ACCOUNT LT_ACCOUNT(LT_HEAP, LT_LIVE, 0, 0)

/* Masks for matching accounts, since a call that frees seldom names the device. */
#define LT_MATCH_EXACT ((lt_account)0xffff)
#define LT_MATCH_ANY_DEVICE ((lt_account)0x000f)
#define LT_MATCH_ANY ((lt_account)0)

/* Call after the real allocation. One address may be held under several accounts at once. */
void lt_block_add(uintptr_t address, size_t size, lt_account account, uint64_t stack);

/* The same for a block of the heap. */
void lt_block_add_sample(uintptr_t address, size_t size, uint8_t coarseness, uint16_t place, uint64_t stack);

/* Call before the real free. False if no such block is known; `removed` may be NULL. */
bool lt_block_remove(uintptr_t address, lt_account account, lt_account mask, lt_block *removed);

/* Undoes a removal, after the real call has failed. */
void lt_block_restore(uintptr_t address, const lt_block *block);

bool lt_block_find(uintptr_t address, lt_account account, lt_account mask, lt_block *found);

size_t lt_blocks_count(void);

/* Calls back with each block of the live set, which other threads may be changing. */
void lt_blocks_each(void (*callback)(uintptr_t address, const lt_block *block, void *context), void *context);

/* The number for LT_ACCOUNT of a kind of device, such as "gpu" or "npu"; never 0, which is no device. */
unsigned lt_device_kind(const char *name);

/* Inherited blocks stay with the parent. */
void lt_blocks_after_fork(void);

/* The same while other threads run, and the process has no ring. */
void lt_blocks_forget(void);

#endif
