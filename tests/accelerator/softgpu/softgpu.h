/* What the software driver tells the software runtime, beside CUDA's own interface. */
#include <stddef.h>
#include <stdint.h>

#define SOFTGPU_DEVICES 2

/* Stream-ordered memory. Unlike a real pool, it keeps nothing in reserve. */
typedef struct {
    size_t used, highest;
} softgpu_pool;

int softgpu_is_pinned(const void *address);
int *softgpu_current(void);
softgpu_pool *softgpu_pool_of(int device);
