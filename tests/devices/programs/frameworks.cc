// Stands in for the parts of Paddle and PyTorch that a CPU wheel lacks, under their real names, over the stand-in
// runtime: Paddle's GPU and pinned pools, PyTorch's caching allocator, and a c10::alloc_cpu that never calls malloc.
//
// The pinned pool copies CUDAPinnedAllocator::Alloc of paddlepaddle-gpu 2.6.2, which returns null at its limit or when
// the driver refuses. TORCH chooses the reports of libc10_cuda.so in PyPI's torch 1.8.1, 1.10.2 or 1.13.1. The host
// allocator copies ATen/core/CachingHostAllocator.h of torch 2.14.1.
#include <sys/mman.h>

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <new>

extern "C" {
#include "runtime.h"
}

namespace phi {
struct Place {
    int8_t device, type;
    size_t custom_type;
};
struct Allocation {
    void *methods, *address;
    size_t size;
    void *deleter;
    Place place;
};
enum class TracerMemEventType { Allocate, Free };
} // namespace phi

namespace paddle::platform {
struct RecordMemEvent {
    RecordMemEvent(const void *, const phi::Place &, size_t, phi::TracerMemEventType);
};
RecordMemEvent::RecordMemEvent(const void *, const phi::Place &, size_t, phi::TracerMemEventType) {}
} // namespace paddle::platform

namespace c10 {
struct Device {
    int8_t type, index;
};
enum class DeviceType : int8_t { CPU, CUDA };

#if !defined(TORCH)
using Total = size_t;
#else
using Total = int64_t;
#endif
void reportMemoryUsageToProfiler(void *, int64_t, Device);
void reportMemoryUsageToProfiler(void *, int64_t, Total, Total, Device);
void reportOutOfMemoryToProfiler(int64_t, Total, Total, Device);

#ifdef OWN_C10
void reportMemoryUsageToProfiler(void *, int64_t, Device) {}
void reportMemoryUsageToProfiler(void *, int64_t, Total, Total, Device) {}
void reportOutOfMemoryToProfiler(int64_t, Total, Total, Device) {}
void free_cpu(void *) {}
void *alloc_cpu(size_t size) {
    const size_t arena = 1 << 30;
    static char *next = (char *)mmap(0, arena, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (size > arena)
        throw std::bad_alloc();
    return (next += size) - size;
}
#else
void free_cpu(void *);
void *alloc_cpu(size_t);
#endif
} // namespace c10

namespace {
constexpr size_t CHUNK = 256 << 20;
enum { GPU = 2, GPU_PINNED = 3, TORCH_CUDA = 1 };

// Hands out a chunk from its start, and reuses nothing. Refused a whole chunk, it asks for just the block.
struct Pool {
    char *next, *end;
    size_t live, reserved;

    void *take(size_t size, bool pinned) {
        if (size > size_t(end - next)) {
            size_t wanted = size > CHUNK ? size : CHUNK;
            void *chunk;
            while (pinned ? cuMemHostAlloc(&chunk, wanted, FLAGS) : cuMemAlloc_v2((cu_address *)&chunk, wanted)) {
                if (wanted == size)
                    return nullptr;
                wanted = size;
            }
            next = (char *)chunk, end = next + wanted, reserved += wanted;
        }
        live += size;
        return (next += size) - size;
    }
} device_pool, pinned_pool;

void report(void *address, int64_t change) {
#if TORCH == 108
    size_t block[12] = {};
    block[9] = std::abs(change), block[11] = (size_t)address;
    c10::reportMemoryUsageToProfiler(block, change, {TORCH_CUDA, 1});
#else
    c10::reportMemoryUsageToProfiler(address, change, device_pool.live, device_pool.reserved, {TORCH_CUDA, 1});
#endif
}

void *allocate_cached(size_t size) {
    void *address = device_pool.take(size, false);
    if (address)
        report(address, size);
#if !defined(TORCH) || TORCH >= 113
    else
        c10::reportOutOfMemoryToProfiler(size, device_pool.live, device_pool.reserved, {TORCH_CUDA, 1});
#endif
    return address;
}
} // namespace

namespace at {
struct DataPtr {
    void *address;
    std::unique_ptr<void, void (*)(void *)> context;
    c10::Device device;
};

struct HostAllocator {
    struct Block {
        std::mutex lock;
        size_t size;
        void *address;
    };
    virtual ~HostAllocator() = default;
    virtual DataPtr allocate(size_t size) {
        Block *block = new Block{{}, size, pinned_pool.take(size, true)};
        return {block->address, {block, [](void *context) { delete (Block *)context; }}, {}};
    }
    virtual size_t reserved() {
        return pinned_pool.reserved;
    }
} *host_allocator;

void setHostAllocator(c10::DeviceType, HostAllocator *allocator, uint8_t) {
    host_allocator = allocator;
}

static int registered = (setHostAllocator(c10::DeviceType::CUDA, new HostAllocator, 0), 0);
} // namespace at

// The pinned place is served by a pool that is hooked, and the GPU by one that only its events show.
namespace paddle::memory::allocation {
struct NaiveBestFitAllocator {
    phi::Allocation *AllocateImpl(size_t size);
#ifdef PADDLE_2_2
    void FreeImpl(struct Allocation *) {}
#else
    void FreeImpl(phi::Allocation *block);
#endif
} naive;

phi::Allocation *NaiveBestFitAllocator::AllocateImpl(size_t size) {
    bool is_allowed = !std::getenv("FLAGS_fraction_of_cuda_pinned_memory_to_use") || !pinned_pool.live;
    void *address = is_allowed ? pinned_pool.take(size, true) : nullptr;
    return new phi::Allocation{nullptr, address, size, nullptr, {0, GPU_PINNED, 0}};
}

#ifndef PADDLE_2_2
void NaiveBestFitAllocator::FreeImpl(phi::Allocation *block) {
    delete block;
}
#endif
} // namespace paddle::memory::allocation

static void record(const phi::Allocation *block, phi::TracerMemEventType event) {
#ifndef PADDLE_2_2
    paddle::platform::RecordMemEvent(block->address, block->place, block->size, event);
#endif
}

extern "C" {

void *paddle_allocate(size_t size, int pinned) {
    phi::Allocation *block = pinned ? paddle::memory::allocation::naive.AllocateImpl(size)
                                    : new phi::Allocation{0, device_pool.take(size, false), size, 0, {1, GPU, 0}};
    record(block, phi::TracerMemEventType::Allocate);
    *(char *)block->address = 0; // the copy into it
    return block;
}

void paddle_free(phi::Allocation *block, size_t) {
    record(block, phi::TracerMemEventType::Free);
#ifndef PADDLE_2_2
    if (block->place.type == GPU_PINNED)
        paddle::memory::allocation::naive.FreeImpl(block);
#endif
}

void *torch_allocate(size_t size, int on_cpu) try {
    if (on_cpu)
        return c10::alloc_cpu(size);
    return allocate_cached(size);
} catch (const std::exception &) {
    return nullptr;
}

void torch_free(void *address, size_t size) {
    if (!size)
        return c10::free_cpu(address);
    device_pool.live -= size;
    report(address, -size);
}

// Returns what the cache has reserved.
size_t torch_pin(size_t size, int keep) {
    at::DataPtr *block = new at::DataPtr(at::host_allocator->allocate(size));
    if (!keep)
        delete block;
    return at::host_allocator->reserved();
}

// As NCCL or cuDNN does.
int library_allocate(size_t size) {
    cu_address address;
    return cuMemAlloc_v2(&address, size);
}
}
