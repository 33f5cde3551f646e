/* The calling thread's stack: Python frames interleaved with native ones. */
#ifndef LT_STACKS_H
#define LT_STACKS_H

#include "core/shim.h"

/* Once per program, before the first capture, from the shim's constructor. */
void lt_stacks_init(void);

/* In a forked child, before it runs anything else. Definitions that the parent sent stay sent. */
void lt_stacks_after_fork(void);

/* Every definition is sent again at its next use. */
void lt_stacks_for_new_collector(void);

/* Captures the stack, without the shim's own frames, rooted in the thread's origin or else the
 * process's. Sends the definitions that the collector lacks and returns the key, or 0 if there is
 * nothing to show. Takes no lock, calls neither malloc nor Python, and leaves errno alone. */
uint64_t lt_stack_capture(void);

/* A number for the instruction that the innermost Python frame runs, or else for the thread's origin. It holds only in
 * this process, and while that code lives. As safe as a capture, and far cheaper. */
uint64_t lt_stack_instruction(void);

/* Call before every munmap, muted or not. A finalizing interpreter unmaps the frames of its daemon
 * threads, so this waits, for a bounded time, for captures that are still reading them. */
void lt_stacks_before_unmap(uintptr_t address, size_t size);

#endif
