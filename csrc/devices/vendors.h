/* The vendors' runtimes. A new one is a row in each of the two tables. */
#ifndef LT_VENDORS_H
#define LT_VENDORS_H

/* vendor, its devices' name, the statuses for "out of memory", "out of host memory" and "no device" (of either sign),
 * the function that gives the current device, the one that gives free and total bytes, the one that gives the total
 * alone, and how those two are called */
#define LT_VENDORS(X)                                                                                                  \
    X(CUDA, "gpu", 2, 2, 100, "cuCtxGetDevice", "cuMemGetInfo_v2", "cuDeviceTotalMem_v2", LT_ROOM_PLAIN)               \
    X(CUDART, "gpu", 2, 2, 100, NULL, NULL, NULL, LT_ROOM_PLAIN)                                                       \
    X(KUNLUN, "xpu", 705, 706, 703, "xpu_current_device", NULL, "xpu_device_get_attr", LT_ROOM_AS_ATTRIBUTE)           \
    X(ASCEND, "npu", 207001, 207001, 207004, "aclrtGetDevice", "aclrtGetMemInfo", NULL, LT_ROOM_OF_HBM)                \
    X(CAMBRICON, "mlu", 100100, 100100, 100004, "cnrtGetDevice", "cnrtMemGetInfo", NULL, LT_ROOM_PLAIN)                \
    X(HIP, "gpu", 2, 2, 100, "hipGetDevice", "hipMemGetInfo", "hipDeviceTotalMem", LT_ROOM_CLEARS_ERROR)

/* function, vendor, what it does (runtime_calls.h), to which resource */
#define LT_ENTRY_POINTS(X)                                                                                             \
    X(cuGetProcAddress, CUDA, lt_look_up, LT_HEAP)                                                                     \
    X(cuGetProcAddress_v2, CUDA, lt_look_up, LT_HEAP)                                                                  \
    X(cuMemAlloc_v2, CUDA, lt_allocate, LT_DEVICE)                                                                     \
    X(cuMemAllocManaged, CUDA, lt_allocate, LT_DEVICE)                                                                 \
    X(cuMemAllocPitch_v2, CUDA, lt_allocate_rows, LT_DEVICE)                                                           \
    X(cuMemFree_v2, CUDA, lt_free, LT_DEVICE)                                                                          \
    X(cuMemAllocAsync, CUDA, lt_allocate_in_stream, LT_DEVICE)                                                         \
    X(cuMemAllocAsync_ptsz, CUDA, lt_allocate_in_stream, LT_DEVICE)                                                    \
    X(cuMemAllocFromPoolAsync, CUDA, lt_allocate_in_stream, LT_DEVICE)                                                 \
    X(cuMemAllocFromPoolAsync_ptsz, CUDA, lt_allocate_in_stream, LT_DEVICE)                                            \
    X(cuMemFreeAsync, CUDA, lt_free, LT_DEVICE)                                                                        \
    X(cuMemFreeAsync_ptsz, CUDA, lt_free, LT_DEVICE)                                                                   \
    X(cuMemCreate, CUDA, lt_create_cuda_handle, LT_DEVICE)                                                             \
    X(cuMemRetainAllocationHandle, CUDA, lt_retain_handle, LT_DEVICE)                                                  \
    X(cuMemRelease, CUDA, lt_release_handle, LT_DEVICE)                                                                \
    X(cuMemMap, CUDA, lt_map_handle, LT_DEVICE)                                                                        \
    X(cuMemUnmap, CUDA, lt_unmap_handles, LT_DEVICE)                                                                   \
    X(cuMemHostAlloc, CUDA, lt_allocate, LT_PINNED)                                                                    \
    X(cuMemAllocHost_v2, CUDA, lt_allocate, LT_PINNED)                                                                 \
    X(cuMemFreeHost, CUDA, lt_free, LT_PINNED)                                                                         \
    X(cuMemHostRegister, CUDA, lt_register, LT_PINNED)                                                                 \
    X(cuMemHostRegister_v2, CUDA, lt_register, LT_PINNED)                                                              \
    X(cuMemHostUnregister, CUDA, lt_free, LT_PINNED)                                                                   \
    X(cudaHostAlloc, CUDART, lt_allocate, LT_PINNED)                                                                   \
    X(cudaFreeHost, CUDART, lt_free, LT_PINNED)                                                                        \
    X(xpu_malloc, KUNLUN, lt_allocate_unless_l3, LT_DEVICE)                                                            \
    X(xpu_free, KUNLUN, lt_free, LT_DEVICE)                                                                            \
    X(xpu_host_alloc, KUNLUN, lt_allocate, LT_PINNED)                                                                  \
    X(xpu_host_free, KUNLUN, lt_free, LT_PINNED)                                                                       \
    X(xpu_host_register, KUNLUN, lt_register, LT_PINNED)                                                               \
    X(xpu_host_unregister, KUNLUN, lt_free, LT_PINNED)                                                                 \
    X(aclrtMalloc, ASCEND, lt_allocate, LT_DEVICE)                                                                     \
    X(aclrtMallocAlign32, ASCEND, lt_allocate, LT_DEVICE)                                                              \
    X(aclrtMallocCached, ASCEND, lt_allocate, LT_DEVICE)                                                               \
    X(aclrtMallocWithCfg, ASCEND, lt_allocate, LT_DEVICE)                                                              \
    X(aclrtFree, ASCEND, lt_free, LT_DEVICE)                                                                           \
    X(aclrtMallocPhysical, ASCEND, lt_create_ascend_handle, LT_DEVICE)                                                 \
    X(aclrtFreePhysical, ASCEND, lt_release_handle, LT_DEVICE)                                                         \
    X(aclrtMapMem, ASCEND, lt_map_handle, LT_DEVICE)                                                                   \
    X(aclrtUnmapMem, ASCEND, lt_unmap_handle, LT_DEVICE)                                                               \
    X(aclrtMallocHostWithCfg, ASCEND, lt_allocate, LT_PINNED)                                                          \
    X(aclrtMallocHost, ASCEND, lt_allocate, LT_PINNED)                                                                 \
    X(aclrtFreeHost, ASCEND, lt_free, LT_PINNED)                                                                       \
    X(aclrtHostRegister, ASCEND, lt_register, LT_PINNED)                                                               \
    X(aclrtHostRegisterV2, ASCEND, lt_register, LT_PINNED)                                                             \
    X(aclrtHostUnregister, ASCEND, lt_free, LT_PINNED)                                                                 \
    X(cnrtMalloc, CAMBRICON, lt_allocate, LT_DEVICE)                                                                   \
    X(cnrtFree, CAMBRICON, lt_free, LT_DEVICE)                                                                         \
    X(cnrtHostMalloc, CAMBRICON, lt_allocate, LT_PINNED)                                                               \
    X(cnrtFreeHost, CAMBRICON, lt_free, LT_PINNED)                                                                     \
    X(hipMalloc, HIP, lt_allocate, LT_DEVICE)                                                                          \
    X(hipExtMallocWithFlags, HIP, lt_allocate, LT_DEVICE)                                                              \
    X(hipMallocManaged, HIP, lt_allocate, LT_DEVICE)                                                                   \
    X(hipMallocPitch, HIP, lt_allocate_rows, LT_DEVICE)                                                                \
    X(hipMemAllocPitch, HIP, lt_allocate_rows, LT_DEVICE)                                                              \
    X(hipFree, HIP, lt_free, LT_DEVICE)                                                                                \
    X(hipMallocAsync, HIP, lt_allocate_in_stream, LT_DEVICE)                                                           \
    X(hipMallocFromPoolAsync, HIP, lt_allocate_in_stream, LT_DEVICE)                                                   \
    X(hipFreeAsync, HIP, lt_free, LT_DEVICE)                                                                           \
    X(hipMemCreate, HIP, lt_create_handle, LT_DEVICE)                                                                  \
    X(hipMemRetainAllocationHandle, HIP, lt_retain_handle, LT_DEVICE)                                                  \
    X(hipMemRelease, HIP, lt_release_handle, LT_DEVICE)                                                                \
    X(hipMemMap, HIP, lt_map_handle, LT_DEVICE)                                                                        \
    X(hipMemUnmap, HIP, lt_unmap_handles, LT_DEVICE)                                                                   \
    X(hipHostAlloc, HIP, lt_allocate, LT_PINNED)                                                                       \
    X(hipMallocHost, HIP, lt_allocate, LT_PINNED)                                                                      \
    X(hipMemAllocHost, HIP, lt_allocate, LT_PINNED)                                                                    \
    X(hipFreeHost, HIP, lt_free, LT_PINNED)                                                                            \
    X(hipHostRegister, HIP, lt_register, LT_PINNED)                                                                    \
    X(hipHostUnregister, HIP, lt_free, LT_PINNED)                                                                      \
    X(hipHostMalloc, HIP, lt_allocate, LT_PINNED)                                                                      \
    X(hipHostFree, HIP, lt_free, LT_PINNED)

#endif
