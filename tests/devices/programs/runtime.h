/* The vendors' entry points as their own headers declare them, with plain types for enums and handles: CUDA 13's
 * cuda.h, Kunlun's runtime.h, acl_rt.h from torch_npu 2.14.0, Cambricon's cnrt.h, and hip_runtime_api.h of HIP 5.2.3.
 */
#include <stddef.h>
#include <stdint.h>

typedef unsigned long long cu_address, cu_handle;
typedef struct {
    int type, handle_types, location, device;
    char rest[16];
} cu_properties;
typedef struct {
    int handle_type, type, attribute, device, location;
    uint64_t reserve;
} acl_properties;

int cuGetProcAddress(const char *name, void **address, int version, uint64_t flags);
int cuGetProcAddress_v2(const char *name, void **address, int version, uint64_t flags, int *found);
int cuMemAlloc_v2(cu_address *address, size_t size);
int cuMemAllocManaged(cu_address *address, size_t size, unsigned flags);
int cuMemAllocPitch_v2(cu_address *address, size_t *pitch, size_t width, size_t height, unsigned element);
int cuMemFree_v2(cu_address address);
int cuMemAllocAsync(cu_address *address, size_t size, void *stream);
int cuMemAllocAsync_ptsz(cu_address *address, size_t size, void *stream);
int cuMemAllocFromPoolAsync(cu_address *address, size_t size, void *pool, void *stream);
int cuMemAllocFromPoolAsync_ptsz(cu_address *address, size_t size, void *pool, void *stream);
int cuMemFreeAsync(cu_address address, void *stream);
int cuMemFreeAsync_ptsz(cu_address address, void *stream);
int cuMemCreate(cu_handle *handle, size_t size, const cu_properties *properties, unsigned long long flags);
int cuMemRetainAllocationHandle(cu_handle *handle, void *address);
int cuMemRelease(cu_handle handle);
int cuMemMap(cu_address address, size_t size, size_t offset, cu_handle handle, unsigned long long flags);
int cuMemUnmap(cu_address address, size_t size);
int cuMemHostAlloc(void **address, size_t size, unsigned flags);
int cuMemAllocHost_v2(void **address, size_t size);
int cuMemFreeHost(void *address);
int cuMemHostRegister(void *address, size_t size, unsigned flags);
int cuMemHostRegister_v2(void *address, size_t size, unsigned flags);
int cuMemHostUnregister(void *address);
int cudaHostAlloc(void **address, size_t size, unsigned flags);
int cudaFreeHost(void *address);

int xpu_malloc(void **address, uint64_t size, int kind);
int xpu_free(void *address);
int xpu_host_alloc(void **address, uint64_t size, unsigned flags);
int xpu_host_free(void *address);
int xpu_host_register(void *address, uint64_t size, unsigned flags);
int xpu_host_unregister(void *address);

int aclrtMalloc(void **address, size_t size, int policy);
int aclrtMallocAlign32(void **address, size_t size, int policy);
int aclrtMallocCached(void **address, size_t size, int policy);
int aclrtFree(void *address);
int aclrtMallocHost(void **address, size_t size);
int aclrtFreeHost(void *address);
int aclrtMallocWithCfg(void **address, size_t size, int policy, void *config);
int aclrtMallocHostWithCfg(void **address, uint64_t size, void *config);
int aclrtHostRegister(void *address, uint64_t size, int type, void **on_device);
int aclrtHostRegisterV2(void *address, uint64_t size, uint32_t flags);
int aclrtHostUnregister(void *address);
int aclrtMallocPhysical(void **handle, size_t size, const acl_properties *properties, uint64_t flags);
int aclrtFreePhysical(void *handle);
int aclrtMapMem(void *address, size_t size, size_t offset, void *handle, uint64_t flags);
int aclrtUnmapMem(void *address);

int cnrtMalloc(void **address, size_t size);
int cnrtFree(void *address);
int cnrtHostMalloc(void **address, size_t size);
int cnrtFreeHost(void *address);

int hipMalloc(void **address, size_t size);
int hipFree(void *address);
int hipHostMalloc(void **address, size_t size, unsigned flags);
int hipHostFree(void *address);
int hipExtMallocWithFlags(void **address, size_t size, unsigned flags);
int hipMallocManaged(void **address, size_t size, unsigned flags);
int hipMallocPitch(void **address, size_t *pitch, size_t width, size_t height);
int hipMemAllocPitch(void **address, size_t *pitch, size_t width, size_t height, unsigned element);
int hipMallocAsync(void **address, size_t size, void *stream);
int hipMallocFromPoolAsync(void **address, size_t size, void *pool, void *stream);
int hipFreeAsync(void *address, void *stream);
int hipMemCreate(void **handle, size_t size, const void *properties, unsigned long long flags);
int hipMemRetainAllocationHandle(void **handle, void *address);
int hipMemRelease(void *handle);
int hipMemMap(void *address, size_t size, size_t offset, void *handle, unsigned long long flags);
int hipMemUnmap(void *address, size_t size);
int hipHostAlloc(void **address, size_t size, unsigned flags);
int hipMallocHost(void **address, size_t size);
int hipMemAllocHost(void **address, size_t size);
int hipFreeHost(void *address);
int hipHostRegister(void *address, size_t size, unsigned flags);
int hipHostUnregister(void *address);

/* The stand-in's own. It checks that these arguments reach it unchanged. */
#define FLAGS 6
#define STREAM ((void *)0x5151)
#define POOL ((void *)0x9001)
#define BAD_ARGUMENT 1
void stand_in_refuse_frees(int refuse);
