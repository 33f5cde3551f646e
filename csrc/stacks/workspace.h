/* The memory that one capture works in. It comes from a pool, because a thread's stack may be 16 KiB, and
 * glibc takes thread-local storage out of that too. */
#ifndef LT_WORKSPACE_H
#define LT_WORKSPACE_H

#include "stacks/cache.h"
#include "stacks/definitions.h"

#define LT_INNER_FRAMES 192
#define LT_OUTER_FRAMES 64

typedef struct {
    __attribute__((aligned(64))) uint32_t state;
    lt_trail trail;
    lt_frame frames[LT_INNER_FRAMES + 1 + LT_OUTER_FRAMES];
    lt_frame outer[LT_OUTER_FRAMES]; /* a ring of the latest frames beyond the inner ones */
    lt_owner_text text;
} lt_workspace;

/* NULL if all are in use. From now on lt_await_python_readers waits for this one. */
lt_workspace *lt_workspace_claim(void);
void lt_workspace_done_with_python(lt_workspace *workspace);
void lt_workspace_release(lt_workspace *workspace);

void lt_await_python_readers(void);
void lt_workspaces_after_fork(void);

#endif
