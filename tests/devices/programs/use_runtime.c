/* Calls every entry point of the stand-in. With each allocator it keeps one block, frees one, fails to free one and
 * fails to allocate one, and prints every outcome and what it keeps.
 *
 * Built with LOOK_UP it is not linked to the runtime. Its arguments are then the runtime's path and, to go through
 * cuGetProcAddress as CUDA's static runtime does, a CUDA version. */
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "runtime.h"

#define TOO_MUCH (1ul << 40)

#ifdef LOOK_UP
#define F(name) ((__typeof__(&name))find(#name))
static void *runtime;
static int version;

static void *from_driver(void *function, const char *name, uint64_t flags) {
    void *address = NULL;
    int found = -1;
    if (version < 12000)
        ((__typeof__(&cuGetProcAddress))function)(name, &address, version, flags);
    else if (((__typeof__(&cuGetProcAddress_v2))function)(name, &address, version, flags, &found) || found)
        abort();
    return address;
}

static void *find(const char *name) {
    if (!version || strncmp(name, "cuMem", 5))
        return dlsym(runtime, name);
    char base[64];
    snprintf(base, sizeof base, "%.*s", (int)strcspn(name, "_"), name);
    void *first = dlsym(runtime, version < 12000 ? "cuGetProcAddress" : "cuGetProcAddress_v2");
    return from_driver(from_driver(first, "cuGetProcAddress", 0), base, strstr(name, "_ptsz") ? 2 : 0);
}
#else
#define F(name) name
#endif

static size_t next_size(void) {
    static size_t count;
    return (4 << 20) + ++count * 4096;
}

#define SHOW(call)                                                                                                     \
    do {                                                                                                               \
        errno = 0;                                                                                                     \
        int status = call;                                                                                             \
        printf("%s: %d %d\n", #call, status, status ? errno : 0);                                                      \
    } while (0)

/* `allocate` and `release` are expressions in `p` and `size`. */
#define TRY(where, type, allocate, release)                                                                            \
    do {                                                                                                               \
        type p = 0;                                                                                                    \
        size_t size = next_size();                                                                                     \
        SHOW(allocate);                                                                                                \
        SHOW(release);                                                                                                 \
        SHOW(allocate);                                                                                                \
        F(stand_in_refuse_frees)(1);                                                                                   \
        SHOW(release);                                                                                                 \
        F(stand_in_refuse_frees)(0);                                                                                   \
        printf("keeps %s %zu\n", where, size);                                                                         \
        size = TOO_MUCH;                                                                                               \
        SHOW(allocate);                                                                                                \
    } while (0)

static void *heap_or_mapping(size_t size, int mapping) {
    if (size == TOO_MUCH)
        return &errno;
    return mapping ? mmap(0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                   : (void *)(((uintptr_t)malloc(size + 4096) + 4095) & -4096);
}

static void use_cuda(void) {
    size_t pitch;
    cu_properties on_gpu = {.location = 1, .device = 7}, on_host = {.location = 3};
    TRY("gpu:1", cu_address, F(cuMemAlloc_v2)(&p, size), F(cuMemFree_v2)(p));
    TRY("gpu:1", cu_address, F(cuMemAllocManaged)(&p, size, FLAGS), F(cuMemFree_v2)(p));
    TRY("gpu:1", cu_address, F(cuMemAllocPitch_v2)(&p, &pitch, 500, size / 512, 4), F(cuMemFree_v2)(p));
    TRY("gpu:1", cu_address, F(cuMemAllocAsync)(&p, size, STREAM), F(cuMemFreeAsync)(p, STREAM));
    TRY("gpu:1", cu_address, F(cuMemAllocAsync_ptsz)(&p, size, STREAM), F(cuMemFreeAsync_ptsz)(p, STREAM));
    TRY("gpu:1", cu_address, F(cuMemAllocFromPoolAsync)(&p, size, POOL, STREAM), F(cuMemFree_v2)(p));
    TRY("gpu:1", cu_address, F(cuMemAllocFromPoolAsync_ptsz)(&p, size, POOL, STREAM), F(cuMemFree_v2)(p));
    TRY("gpu:7", cu_handle, F(cuMemCreate)(&p, size, &on_gpu, 0), F(cuMemRelease)(p));
    TRY("pinned", cu_handle, F(cuMemCreate)(&p, size, &on_host, 0), F(cuMemRelease)(p));
    TRY("pinned", void *, F(cuMemHostAlloc)(&p, size, FLAGS), F(cuMemFreeHost)(p));
    TRY("pinned", void *, F(cuMemAllocHost_v2)(&p, size), F(cuMemFreeHost)(p));
    TRY("pinned", void *, F(cudaHostAlloc)(&p, size, FLAGS), F(cudaFreeHost)(p));
    TRY("pinned", void *, F(cuMemHostRegister)(p = p ? p : heap_or_mapping(size, 0), size, FLAGS),
        F(cuMemHostUnregister)(p));
    TRY("pinned", void *, F(cuMemHostRegister_v2)(p = p ? p : heap_or_mapping(size, 1), size, FLAGS),
        F(cuMemHostUnregister)(p));
}

/* Three handles are mapped and released. One stays mapped, one is unmapped, and one is retained and then unmapped. */
#define TRY_HANDLES(where, type, vendor, properties)                                                                   \
    for (uintptr_t i = 1; i <= 3; i++) {                                                                               \
        type handle, address = (type)(next_size() << 16);                                                              \
        size_t size = next_size();                                                                                     \
        SHOW(F(vendor##MemCreate)(&handle, size, properties, 0));                                                      \
        SHOW(F(vendor##MemMap)(address, size, 0, handle, 0));                                                          \
        SHOW(F(vendor##MemRelease)(handle));                                                                           \
        if (i == 3)                                                                                                    \
            SHOW(F(vendor##MemRetainAllocationHandle)(&handle, (void *)address));                                      \
        if (i > 1)                                                                                                     \
            SHOW(F(vendor##MemUnmap)(address, size));                                                                  \
        if (i != 2)                                                                                                    \
            printf("keeps %s %zu\n", where, size);                                                                     \
    }

static void use_virtual_memory(void) {
    typedef void *pointer;
    cu_properties on_gpu = {.location = 1, .device = 8};
    TRY_HANDLES("gpu:8", cu_handle, cu, &on_gpu)
    TRY_HANDLES("gpu:5", pointer, hip, &on_gpu)
}

static void use_ascend(void) {
    acl_properties on_npu = {.location = 1, .device = 6};
    TRY("npu:3", void *, F(aclrtMalloc)(&p, size, FLAGS), F(aclrtFree)(p));
    TRY("npu:3", void *, F(aclrtMallocAlign32)(&p, size, FLAGS), F(aclrtFree)(p));
    TRY("npu:3", void *, F(aclrtMallocCached)(&p, size, FLAGS), F(aclrtFree)(p));
    TRY("npu:3", void *, F(aclrtMallocWithCfg)(&p, size, FLAGS, POOL), F(aclrtFree)(p));
    TRY("npu:6", void *, F(aclrtMallocPhysical)(&p, size, &on_npu, 0), F(aclrtFreePhysical)(p));
    TRY("pinned", void *, F(aclrtMallocHost)(&p, size), F(aclrtFreeHost)(p));
    TRY("pinned", void *, F(aclrtMallocHostWithCfg)(&p, size, POOL), F(aclrtFreeHost)(p));
    TRY("pinned", void *, F(aclrtHostRegister)(p = p ? p : heap_or_mapping(size, 0), size, FLAGS, POOL),
        F(aclrtHostUnregister)(p));

    /* Of two handles that are mapped and freed, one is unmapped. */
    for (uintptr_t i = 1; i <= 2; i++) {
        void *handle;
        SHOW(F(aclrtMallocPhysical)(&handle, 8 << 20, &on_npu, 0));
        SHOW(F(aclrtMapMem)((void *)(i << 23), 8 << 20, 0, handle, 0));
        SHOW(F(aclrtFreePhysical)(handle));
    }
    SHOW(F(aclrtUnmapMem)((void *)(1 << 23)));
    printf("keeps npu:6 %d\n", 8 << 20);

    /* torch_npu registers all or a part of a block that is pinned already. */
    char *pinned;
    SHOW(F(aclrtMallocHostWithCfg)((void **)&pinned, 8 << 20, POOL));
    SHOW(F(aclrtHostRegisterV2)(pinned + 4096, 4 << 20, FLAGS));
    printf("keeps pinned %d\n", 8 << 20);
}

static void use_hip(void) {
    size_t pitch;
    TRY("gpu:5", void *, F(hipMalloc)(&p, size), F(hipFree)(p));
    TRY("gpu:5", void *, F(hipExtMallocWithFlags)(&p, size, FLAGS), F(hipFree)(p));
    TRY("gpu:5", void *, F(hipMallocManaged)(&p, size, FLAGS), F(hipFree)(p));
    TRY("gpu:5", void *, F(hipMallocPitch)(&p, &pitch, 500, size / 512), F(hipFree)(p));
    TRY("gpu:5", void *, F(hipMemAllocPitch)(&p, &pitch, 500, size / 512, 4), F(hipFree)(p));
    TRY("gpu:5", void *, F(hipMallocAsync)(&p, size, STREAM), F(hipFreeAsync)(p, STREAM));
    TRY("gpu:5", void *, F(hipMallocFromPoolAsync)(&p, size, POOL, STREAM), F(hipFree)(p));
    TRY("gpu:5", void *, F(hipMemCreate)(&p, size, POOL, 0), F(hipMemRelease)(p));
    TRY("pinned", void *, F(hipHostMalloc)(&p, size, FLAGS), F(hipHostFree)(p));
    TRY("pinned", void *, F(hipHostAlloc)(&p, size, FLAGS), F(hipFreeHost)(p));
    TRY("pinned", void *, F(hipMallocHost)(&p, size), F(hipFreeHost)(p));
    TRY("pinned", void *, F(hipMemAllocHost)(&p, size), F(hipHostFree)(p));
    TRY("pinned", void *, F(hipHostRegister)(p = p ? p : heap_or_mapping(size, 1), size, FLAGS),
        F(hipHostUnregister)(p));
}

static void use_others(void) {
    void *in_l3;
    SHOW(F(xpu_malloc)(&in_l3, 1 << 20, 1));
    TRY("xpu:2", void *, F(xpu_malloc)(&p, size, 0), F(xpu_free)(p));
    TRY("pinned", void *, F(xpu_host_alloc)(&p, size, FLAGS), F(xpu_host_free)(p));
    TRY("pinned", void *, F(xpu_host_register)(p = p ? p : heap_or_mapping(size, 0), size, FLAGS),
        F(xpu_host_unregister)(p));
    TRY("mlu:4", void *, F(cnrtMalloc)(&p, size), F(cnrtFree)(p));
    TRY("pinned", void *, F(cnrtHostMalloc)(&p, size), F(cnrtFreeHost)(p));
}

int main(int count, char **arguments) {
#ifdef LOOK_UP
    runtime = dlopen(arguments[1], RTLD_LAZY | RTLD_LOCAL);
    version = count > 2 ? atoi(arguments[2]) : 0;
#endif
    use_cuda();
    use_virtual_memory();
    use_ascend();
    use_hip();
    use_others();
    return fflush(stdout);
}
