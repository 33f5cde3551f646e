// A libcudart.so.13 over the software driver, built against NVIDIA's own headers. It reaches the driver as the real
// libcudart 11.8 to 13 was seen to: dlopen, dlsym("cuGetProcAddress_v2"), and then names with versions.
#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <atomic>
#include <cstring>

extern "C" {
#include "softgpu.h"
}

namespace {

constexpr int VERSION = 13000;
constexpr size_t SMALL_COPY = 4096; // nothing computes, so only scalars are worth the pages that a copy would touch
thread_local cudaError_t last_error;
std::atomic<uintptr_t> last_handle;

void *in_driver(const char *name) {
    static void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    return dlsym(driver, name);
}

void *entry_point(const char *name, int version) {
    static auto look_up = (int (*)(const char *, void **, int, uint64_t, int *))in_driver("cuGetProcAddress_v2");
    void *found;
    look_up(name, &found, version, 0, nullptr);
    return found;
}

template <typename... Arguments> cudaError_t call(void *function, Arguments... arguments) {
    cudaError_t status = ((cudaError_t (*)(Arguments...))function)(arguments...);
    return status ? last_error = status : status;
}

void describe(cudaDeviceProp *device) {
    *device = {.name = "softgpu"};
    size_t free;
    cudaMemGetInfo(&free, &device->totalGlobalMem);
    device->major = 9, device->warpSize = 32, device->multiProcessorCount = 4, device->sharedMemPerBlock = 49152;
    device->maxThreadsPerMultiProcessor = 2048, device->maxThreadsPerBlock = 1024;
    for (int axis = 0; axis < 3; axis++)
        device->maxGridSize[axis] = 1 << 30, device->maxThreadsDim[axis] = 1024;
}

} // namespace

#define OWN(name) ((decltype(&name))in_driver(#name))
#define PASS(name, ...)                                                                                                \
    {                                                                                                                  \
        static void *function = entry_point(#name, VERSION);                                                           \
        return call(function, __VA_ARGS__);                                                                            \
    }
#define SET(...)                                                                                                       \
    {                                                                                                                  \
        __VA_ARGS__;                                                                                                   \
        return cudaSuccess;                                                                                            \
    }

// clang-format off
extern "C" {
cudaError_t cudaMalloc(void **out, size_t size) PASS(cuMemAlloc, out, size)
cudaError_t cudaFree(void *address) PASS(cuMemFree, address)
cudaError_t cudaMallocAsync(void **out, size_t size, cudaStream_t stream) PASS(cuMemAllocAsync, out, size, stream)
cudaError_t cudaFreeAsync(void *address, cudaStream_t stream) PASS(cuMemFreeAsync, address, stream)
cudaError_t cudaHostAlloc(void **out, size_t size, unsigned flags) PASS(cuMemHostAlloc, out, size, flags)
cudaError_t cudaFreeHost(void *address) PASS(cuMemFreeHost, address)
cudaError_t cudaHostRegister(void *address, size_t size, unsigned flags) PASS(cuMemHostRegister, address, size, flags)
cudaError_t cudaHostUnregister(void *address) PASS(cuMemHostUnregister, address)
cudaError_t cudaMemGetInfo(size_t *free, size_t *total) PASS(cuMemGetInfo, free, total)
cudaError_t cudaGetDriverEntryPointByVersion(const char *name, void **out, unsigned version, unsigned long long,
                                             cudaDriverEntryPointQueryResult *status)
    SET(*out = entry_point(name, version); if (status) *status = cudaDriverEntryPointSuccess)

cudaError_t cudaPeekAtLastError() { return last_error; }
cudaError_t cudaGetLastError() { cudaError_t error = last_error; last_error = cudaSuccess; return error; }
const char *cudaGetErrorString(cudaError_t error) { return error == cudaErrorMemoryAllocation ? "out of memory" : "error"; }
const char *cudaGetErrorName(cudaError_t) { return "cudaError"; }

cudaError_t cudaDriverGetVersion(int *version) SET(*version = VERSION)
cudaError_t cudaRuntimeGetVersion(int *version) SET(*version = VERSION)
cudaError_t cudaGetDeviceCount(int *count) SET(*count = SOFTGPU_DEVICES)
cudaError_t cudaGetDevice(int *device) SET(*device = *OWN(softgpu_current)())
cudaError_t cudaSetDevice(int device) SET(*OWN(softgpu_current)() = device)
cudaError_t cudaGetDeviceProperties(cudaDeviceProp *device, int) SET(describe(device))
cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr, int) SET(*value = 1)

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t *pool, int device)
    SET(*pool = (cudaMemPool_t)OWN(softgpu_pool_of)(device))
cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void *out)
    SET(bool is_high = attribute == cudaMemPoolAttrUsedMemHigh || attribute == cudaMemPoolAttrReservedMemHigh;
        *(uint64_t *)out = is_high ? ((softgpu_pool *)pool)->highest : ((softgpu_pool *)pool)->used)

cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *most) SET(*least = 0; *most = -3)
cudaError_t cudaStreamCreateWithPriority(cudaStream_t *out, unsigned, int) SET(*out = (cudaStream_t)(last_handle += 16))
cudaError_t cudaEventCreateWithFlags(cudaEvent_t *out, unsigned) SET(*out = (cudaEvent_t)(last_handle += 16))
cudaError_t cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus *out) SET(*out = cudaStreamCaptureStatusNone)
cudaError_t cudaStreamGetCaptureInfo(cudaStream_t, cudaStreamCaptureStatus *out, unsigned long long *, cudaGraph_t *,
                                     const cudaGraphNode_t **, const cudaGraphEdgeData **, size_t *)
    SET(*out = cudaStreamCaptureStatusNone)
cudaError_t cudaMemcpyAsync(void *target, const void *source, size_t size, cudaMemcpyKind, cudaStream_t)
    SET(if (size < SMALL_COPY) std::memcpy(target, source, size))
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes *out, const void *address)
    SET(*out = {OWN(softgpu_is_pinned)(address) ? cudaMemoryTypeHost : cudaMemoryTypeUnregistered})
void **__cudaRegisterFatBinary(void *) { static void *handle; return &handle; }
}
// clang-format on
