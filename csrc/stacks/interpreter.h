/* The CPython that this process runs, read through per-version offsets. */
#ifndef LT_INTERPRETER_H
#define LT_INTERPRETER_H

#include "core/shim.h"

/* 0x0307 to 0x030f once lt_stacks_init has run; 0 without an interpreter whose layout is known. */
unsigned lt_python_version(void);

/* The calling thread's PyThreadState, whether or not it holds the GIL. NULL if it has none, if the
 * interpreter is unknown, and once it is finalizing. */
void *lt_python_thread(void);

/* Borrowed PyObject pointers. A variable that a closure shares has its cell as the value. */
typedef struct {
    void *name, *value;
} lt_python_local;

/* The frame that a frame object stands for. Before 3.11 they are the same. */
uintptr_t lt_python_frame_of(const void *frame_object);

/* Reads the bound fast locals of a running or suspended frame, without the snapshot that `f_locals`
 * would leave on it. Hold the GIL until done with them. Returns how many were stored. */
size_t lt_python_locals(uintptr_t frame, lt_python_local *locals, size_t capacity);

#endif
