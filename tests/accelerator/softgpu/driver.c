/* A libcuda.so.1 with memory and no kernels, built against NVIDIA's own cuda.h. It has two devices of SOFTGPU_MIB each.
 * Their memory comes straight from the kernel, as a real driver's does, so no hook of mmap sees it. */
#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "softgpu.h"

enum { HOST = SOFTGPU_DEVICES, MOST_BLOCKS = 1 << 16, GRANULE = 2 << 20 };

typedef struct {
    uintptr_t address;
    size_t size;
    int place; /* a device, or HOST */
    int is_in_stream;
} block;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static block blocks[MOST_BLOCKS];
static size_t count, used[HOST + 1];
static softgpu_pool pools[HOST + 1];
static __thread int current;

static size_t capacity(int place) {
    const char *text = getenv(place == HOST ? "SOFTGPU_PINNED_MIB" : "SOFTGPU_MIB");
    return (text ? strtoull(text, NULL, 10) : 1024) << 20;
}

static uintptr_t pages(size_t size) {
    return syscall(SYS_mmap, 0L, size, (long)(PROT_READ | PROT_WRITE),
                   (long)(MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE), -1L, 0L);
}

static CUresult take(void *out, size_t size, int place, int is_in_stream) {
    pthread_mutex_lock(&lock);
    int fits = size <= capacity(place) - used[place] && count < MOST_BLOCKS;
    if (fits) {
        blocks[count++] = (block){*(uintptr_t *)out = pages(size), size, place, is_in_stream};
        used[place] += size;
        softgpu_pool *pool = &pools[place];
        pool->used += is_in_stream * size;
        pool->highest = pool->used > pool->highest ? pool->used : pool->highest;
    }
    pthread_mutex_unlock(&lock);
    return fits ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static block *holding(uintptr_t address) {
    for (block *one = blocks; one < blocks + count; one++)
        if (address - one->address < one->size)
            return one;
    return NULL;
}

static CUresult give(uintptr_t address) {
    pthread_mutex_lock(&lock);
    block *one = holding(address);
    if (one) {
        syscall(SYS_munmap, one->address, one->size);
        used[one->place] -= one->size;
        pools[one->place].used -= one->is_in_stream * one->size;
        *one = blocks[--count];
    }
    pthread_mutex_unlock(&lock);
    return one || !address ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

int softgpu_is_pinned(const void *address) {
    pthread_mutex_lock(&lock);
    const block *one = holding((uintptr_t)address);
    int is_pinned = one && one->place == HOST;
    pthread_mutex_unlock(&lock);
    return is_pinned;
}

int *softgpu_current(void) {
    return &current;
}

softgpu_pool *softgpu_pool_of(int device) {
    return &pools[device];
}

#define SET(...)                                                                                                       \
    {                                                                                                                  \
        return __VA_ARGS__, CUDA_SUCCESS;                                                                              \
    }
#define DO(call)                                                                                                       \
    {                                                                                                                  \
        return call;                                                                                                   \
    }

/* clang-format off */
CUresult cuCtxGetDevice(CUdevice *device) SET(*device = current)
CUresult cuCtxGetCurrent(CUcontext *context) SET(*context = (CUcontext)&lock)
CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active) SET(*flags = 0, *active = 1)
CUresult cuDeviceGet(CUdevice *device, int number) SET(*device = number)
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) SET(*value = 0)
CUresult cuDeviceTotalMem(size_t *total, CUdevice device) SET(*total = capacity(device))
CUresult cuGetErrorString(CUresult error, const char **text) SET(*text = error == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory" : "error")
CUresult cuMemGetInfo(size_t *free, size_t *total) SET(*total = capacity(current), *free = *total - used[current])

CUresult cuMemAlloc(CUdeviceptr *out, size_t size) DO(take(out, size, current, 0))
CUresult cuMemFree(CUdeviceptr address) DO(give(address))
CUresult cuMemAllocAsync(CUdeviceptr *out, size_t size, CUstream stream) DO(take(out, size, current, 1))
CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) DO(give(address))
CUresult cuMemHostAlloc(void **out, size_t size, unsigned flags) DO(take(out, size, HOST, 0))
CUresult cuMemFreeHost(void *address) DO(give((uintptr_t)address))
CUresult cuMemHostRegister(void *address, size_t size, unsigned flags) DO(CUDA_SUCCESS)
CUresult cuMemHostUnregister(void *address) DO(CUDA_SUCCESS)

/* A reservation can be written at once, so mapping has nothing to do. */
CUresult cuMemAddressReserve(CUdeviceptr *out, size_t size, size_t alignment, CUdeviceptr at, unsigned long long flags)
    SET(*out = pages(size))
CUresult cuMemGetAllocationGranularity(size_t *size, const CUmemAllocationProp *wanted,
                                       CUmemAllocationGranularity_flags flags) SET(*size = GRANULE)
CUresult cuMemCreate(CUmemGenericAllocationHandle *out, size_t size, const CUmemAllocationProp *wanted,
                     unsigned long long flags) DO(take(out, size, wanted->location.id, 0))
CUresult cuMemRelease(CUmemGenericAllocationHandle handle) DO(give(handle))
CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags) DO(CUDA_SUCCESS)
CUresult cuMemUnmap(CUdeviceptr address, size_t size) DO(CUDA_SUCCESS)
    /* clang-format on */

    static int nothing(void) {
    return 0;
}

/* The real driver answers with its own addresses, so this goes round any dlsym that is interposed. */
CUresult cuGetProcAddress(const char *name, void **out, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *status) {
    void *(*look_up)(void *, const char *) = dlvsym(dlopen("libc.so.6", RTLD_NOW | RTLD_NOLOAD), "dlsym", "GLIBC_2.34");
    void *self = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    char second_version[96];
    snprintf(second_version, sizeof second_version, "%s_v2", name);
    if (!(*out = look_up(self, second_version)) && !(*out = look_up(self, name)))
        *out = nothing;
    dlerror();
    if (status)
        *status = CU_GET_PROC_ADDRESS_SUCCESS;
    return CUDA_SUCCESS;
}
