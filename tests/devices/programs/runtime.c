/* Stands in for every vendor's runtime. Its memory comes from malloc and mmap, so a byte that is counted twice shows.
 * Each vendor has another current device, and all share CAPACITY. */
#include "runtime.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#ifndef CAPACITY
#define CAPACITY (1ul << 30)
#endif
#ifndef HIP_DEVICE
#define HIP_DEVICE 5
#endif

enum {
    CUDA_FULL = 2,
    XPU_FULL = -705,
    XPU_HOST_FULL = -706,
    ACL_FULL = 207001,
    CNRT_FULL = 100100,
    HIP_FULL = 2,
    HEADER = 256
};
enum source { HOST, DEVICE };

static size_t used[2];
static int refusing;
static cu_handle last_mapped;

void stand_in_refuse_frees(int refuse) {
    refusing = refuse;
}

static int take(void *result, size_t size, enum source source, int full) {
    if (size > CAPACITY - used[source])
        return errno = ENOSPC, full;
    size_t *header = source == HOST
                         ? malloc(size + HEADER)
                         : mmap(0, size + HEADER, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    header[0] = size, header[1] = source;
    used[source] += size;
    *(char **)result = (char *)header + HEADER;
    return 0;
}

static int give(uintptr_t address) {
    size_t *header = (size_t *)(address - HEADER);
    if (refusing)
        return 709;
    used[header[1]] -= header[0];
    if (header[1] == HOST)
        free(header);
    else
        munmap(header, header[0] + HEADER);
    return 0;
}

static int room(size_t *free, size_t *total) {
    *free = CAPACITY - used[DEVICE], *total = CAPACITY;
    return 0;
}

#define DEFINE(name, parameters, valid, result)                                                                        \
    int name parameters {                                                                                              \
        return (valid) ? (result) : BAD_ARGUMENT;                                                                      \
    }
#define FREE(name, type) DEFINE(name, (type address), 1, give((uintptr_t)address))
#define ON_GPU take(out, size, DEVICE, CUDA_FULL)
#define PINNED(full) take(out, size, HOST, full)
#define REGISTER(name, full)                                                                                           \
    DEFINE(name, (void *address, size_t size, unsigned flags), address &&flags == FLAGS, size > CAPACITY ? full : 0)
#define UNREGISTER(name) DEFINE(name, (void *address), address, refusing ? 709 : 0)

/* clang-format off */
DEFINE(cuDeviceTotalMem_v2, (size_t *total, int device), device == 1, (*total = CAPACITY, 0))
DEFINE(cuCtxGetDevice, (int *device), 1, (*device = 1, 0))
DEFINE(cuMemGetInfo_v2, (size_t *free, size_t *total), 1, room(free, total))
DEFINE(cuMemAlloc, (unsigned *out, unsigned size), size, (*out = 32, 0))
DEFINE(cuMemAlloc_v2, (cu_address *out, size_t size), 1, ON_GPU)
DEFINE(cuMemAllocManaged, (cu_address *out, size_t size, unsigned flags), flags == FLAGS, ON_GPU)
DEFINE(cuMemAllocPitch_v2, (cu_address *out, size_t *pitch, size_t width, size_t height, unsigned element),
       element == 4, take(out, (*pitch = (width + 511) / 512 * 512) * height, DEVICE, CUDA_FULL))
DEFINE(cuMemAllocAsync, (cu_address *out, size_t size, void *stream), stream == STREAM, ON_GPU)
DEFINE(cuMemAllocAsync_ptsz, (cu_address *out, size_t size, void *stream), stream == STREAM, ON_GPU)
DEFINE(cuMemAllocFromPoolAsync, (cu_address *out, size_t size, void *pool, void *stream),
       pool == POOL && stream == STREAM, ON_GPU)
DEFINE(cuMemAllocFromPoolAsync_ptsz, (cu_address *out, size_t size, void *pool, void *stream),
       pool == POOL && stream == STREAM, ON_GPU)
FREE(cuMemFree_v2, cu_address)
DEFINE(cuMemFreeAsync, (cu_address address, void *stream), stream == STREAM, give(address))
DEFINE(cuMemFreeAsync_ptsz, (cu_address address, void *stream), stream == STREAM, give(address))
DEFINE(cuMemCreate, (cu_handle *out, size_t size, const cu_properties *properties, unsigned long long flags),
       properties && !flags, ON_GPU)
DEFINE(cuMemRetainAllocationHandle, (cu_handle *out, void *address), address, (*out = last_mapped, 0))
DEFINE(cuMemRelease, (cu_handle handle), handle, refusing ? 709 : 0)
DEFINE(cuMemMap, (cu_address address, size_t size, size_t offset, cu_handle handle, unsigned long long flags),
       address && size && !offset && !flags, (last_mapped = handle, 0))
DEFINE(cuMemUnmap, (cu_address address, size_t size), address && size, 0)
DEFINE(cuMemHostAlloc, (void **out, size_t size, unsigned flags), flags == FLAGS, PINNED(CUDA_FULL))
DEFINE(cuMemAllocHost_v2, (void **out, size_t size), 1, PINNED(CUDA_FULL))
FREE(cuMemFreeHost, void *)
REGISTER(cuMemHostRegister, CUDA_FULL)
REGISTER(cuMemHostRegister_v2, CUDA_FULL)
UNREGISTER(cuMemHostUnregister)

/* One layer over another, as a runtime is over its driver. */
DEFINE(cudaHostAlloc, (void **out, size_t size, unsigned flags), 1, cuMemHostAlloc(out, size, flags))
DEFINE(cudaFreeHost, (void *address), 1, cuMemFreeHost(address))

DEFINE(xpu_current_device, (int *device), 1, (*device = 2, 0))
DEFINE(xpu_malloc, (void **out, uint64_t size, int kind), kind == 0 || kind == 1, take(out, size, DEVICE, XPU_FULL))
DEFINE(xpu_host_alloc, (void **out, uint64_t size, unsigned flags), flags == FLAGS, PINNED(XPU_HOST_FULL))
DEFINE(xpu_device_get_attr, (uint64_t *out, int attribute, int device), attribute == 5 && device == 2, (*out = CAPACITY, 0))
REGISTER(xpu_host_register, XPU_HOST_FULL)
UNREGISTER(xpu_host_unregister)
FREE(xpu_free, void *)
FREE(xpu_host_free, void *)

DEFINE(aclrtGetDevice, (int *device), 1, (*device = 3, 0))
DEFINE(aclrtGetMemInfo, (int kind, size_t *free, size_t *total), kind == 1, room(free, total))
DEFINE(aclrtMalloc, (void **out, size_t size, int policy), policy == FLAGS, take(out, size, DEVICE, ACL_FULL))
DEFINE(aclrtMallocAlign32, (void **out, size_t size, int policy), 1, aclrtMalloc(out, size, policy))
DEFINE(aclrtMallocCached, (void **out, size_t size, int policy), policy == FLAGS, take(out, size, DEVICE, ACL_FULL))
DEFINE(aclrtMallocHost, (void **out, size_t size), 1, PINNED(ACL_FULL))
FREE(aclrtFree, void *)
FREE(aclrtFreeHost, void *)
DEFINE(aclrtMallocWithCfg, (void **out, size_t size, int policy, void *config), config == POOL, aclrtMalloc(out, size, policy))
DEFINE(aclrtMallocHostWithCfg, (void **out, uint64_t size, void *config), config == POOL, PINNED(ACL_FULL))
DEFINE(aclrtHostRegister, (void *address, uint64_t size, int type, void **on_device), on_device == POOL,
       aclrtHostRegisterV2(address, size, type))
REGISTER(aclrtHostRegisterV2, ACL_FULL)
UNREGISTER(aclrtHostUnregister)
DEFINE(aclrtMallocPhysical, (void **out, size_t size, const acl_properties *properties, uint64_t flags),
       properties && !flags, take(out, size, DEVICE, ACL_FULL))
UNREGISTER(aclrtFreePhysical)
DEFINE(aclrtMapMem, (void *address, size_t size, size_t offset, void *handle, uint64_t flags), address && handle, 0)
DEFINE(aclrtUnmapMem, (void *address), address, 0)

DEFINE(cnrtGetDevice, (int *device), 1, (*device = 4, 0))
DEFINE(cnrtMemGetInfo, (size_t *free, size_t *total), 1, room(free, total))
DEFINE(cnrtMalloc, (void **out, size_t size), 1, take(out, size, DEVICE, CNRT_FULL))
DEFINE(cnrtHostMalloc, (void **out, size_t size), 1, PINNED(CNRT_FULL))
FREE(cnrtFree, void *)
FREE(cnrtFreeHost, void *)

DEFINE(hipGetDevice, (int *device), 1, (*device = HIP_DEVICE, 0))
DEFINE(hipMemGetInfo, (size_t *free, size_t *total), 1, room(free, total))
DEFINE(hipMalloc, (void **out, size_t size), 1, take(out, size, DEVICE, HIP_FULL))
DEFINE(hipHostMalloc, (void **out, size_t size, unsigned flags), flags == FLAGS, PINNED(HIP_FULL))
FREE(hipFree, void *)
FREE(hipHostFree, void *)
DEFINE(hipExtMallocWithFlags, (void **out, size_t size, unsigned flags), flags == FLAGS, hipMalloc(out, size))
DEFINE(hipMallocManaged, (void **out, size_t size, unsigned flags), flags == FLAGS, hipMalloc(out, size))
DEFINE(hipMallocPitch, (void **out, size_t *pitch, size_t width, size_t height), 1,
       hipMalloc(out, (*pitch = (width + 511) / 512 * 512) * height))
DEFINE(hipMemAllocPitch, (void **out, size_t *pitch, size_t width, size_t height, unsigned element), element == 4,
       hipMallocPitch(out, pitch, width, height))
DEFINE(hipMallocAsync, (void **out, size_t size, void *stream), stream == STREAM, hipMalloc(out, size))
DEFINE(hipMallocFromPoolAsync, (void **out, size_t size, void *pool, void *stream), pool == POOL,
       hipMallocAsync(out, size, stream))
DEFINE(hipFreeAsync, (void *address, void *stream), stream == STREAM, give((uintptr_t)address))
DEFINE(hipMemCreate, (void **out, size_t size, const void *properties, unsigned long long flags), properties && !flags,
       hipMalloc(out, size))
DEFINE(hipMemRetainAllocationHandle, (void **out, void *address), address, (*out = (void *)last_mapped, 0))
UNREGISTER(hipMemRelease)
DEFINE(hipMemMap, (void *address, size_t size, size_t offset, void *handle, unsigned long long flags),
       address && size && !offset && !flags, (last_mapped = (cu_handle)handle, 0))
DEFINE(hipMemUnmap, (void *address, size_t size), address && size, 0)
DEFINE(hipHostAlloc, (void **out, size_t size, unsigned flags), 1, hipHostMalloc(out, size, flags))
DEFINE(hipMallocHost, (void **out, size_t size), 1, PINNED(HIP_FULL))
DEFINE(hipMemAllocHost, (void **out, size_t size), 1, PINNED(HIP_FULL))
FREE(hipFreeHost, void *)
REGISTER(hipHostRegister, HIP_FULL)
UNREGISTER(hipHostUnregister)
/* clang-format on */

/* The version and the flags choose among a name's forms. Built with -Bsymbolic, as the driver is, these addresses are
 * the library's own. */
static void *look_up(const char *name, int version, int per_thread) {
#define FORM(base, address)                                                                                            \
    if (!strcmp(name, #base))                                                                                          \
    return address
#define PLAIN(base) FORM(base, (void *)base)
#define STREAMED(base) FORM(base, per_thread ? (void *)base##_ptsz : (void *)base)
    FORM(cuGetProcAddress, version >= 12000 ? (void *)cuGetProcAddress_v2 : (void *)cuGetProcAddress);
    FORM(cuMemAlloc, version >= 3020 ? (void *)cuMemAlloc_v2 : (void *)cuMemAlloc);
    FORM(cuMemHostRegister, version >= 6050 ? (void *)cuMemHostRegister_v2 : (void *)cuMemHostRegister);
    FORM(cuMemAllocPitch, (void *)cuMemAllocPitch_v2);
    FORM(cuMemAllocHost, (void *)cuMemAllocHost_v2);
    FORM(cuMemFree, (void *)cuMemFree_v2);
    STREAMED(cuMemAllocAsync);
    STREAMED(cuMemAllocFromPoolAsync);
    STREAMED(cuMemFreeAsync);
    PLAIN(cuMemAllocManaged);
    PLAIN(cuMemCreate);
    PLAIN(cuMemRetainAllocationHandle);
    PLAIN(cuMemRelease);
    PLAIN(cuMemMap);
    PLAIN(cuMemUnmap);
    PLAIN(cuMemHostAlloc);
    PLAIN(cuMemFreeHost);
    PLAIN(cuMemHostUnregister);
    return NULL;
}

int cuGetProcAddress(const char *name, void **address, int version, uint64_t flags) {
    return (*address = look_up(name, version, flags & 2)) ? 0 : 500;
}

int cuGetProcAddress_v2(const char *name, void **address, int version, uint64_t flags, int *found) {
    *address = look_up(name, version, flags & 2);
    *found = *address ? 0 : 1;
    return 0;
}
