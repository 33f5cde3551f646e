// Stands in for the parts of Paddle and PyTorch that a CPU wheel lacks, under their real names, over the stand-in
// runtime: Paddle's GPU and pinned pools, PyTorch's caching allocator, and a c10::alloc_cpu that never calls malloc.
#include <sys/mman.h>

#include <cstdint>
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
void reportMemoryUsageToProfiler(void *, int64_t, size_t, size_t, Device);
void reportOutOfMemoryToProfiler(int64_t, size_t, size_t, Device);

#ifdef OWN_C10
void reportMemoryUsageToProfiler(void *, int64_t, size_t, size_t, Device) {}
void reportOutOfMemoryToProfiler(int64_t, size_t, size_t, Device) {}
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
} // namespace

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
    void *address = pinned_pool.take(size, true);
    if (!address)
        throw std::bad_alloc();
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

void *paddle_allocate(size_t size, int pinned) try {
    phi::Allocation *block = pinned ? paddle::memory::allocation::naive.AllocateImpl(size)
                                    : new phi::Allocation{0, device_pool.take(size, false), size, 0, {1, GPU, 0}};
    record(block, phi::TracerMemEventType::Allocate);
    return block;
} catch (const std::bad_alloc &) {
    return nullptr;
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
    void *address = device_pool.take(size, false);
    if (address)
        c10::reportMemoryUsageToProfiler(address, size, device_pool.live, device_pool.reserved, {TORCH_CUDA, 1});
    else
        c10::reportOutOfMemoryToProfiler(size, device_pool.live, device_pool.reserved, {TORCH_CUDA, 1});
    return address;
} catch (const std::exception &) {
    return nullptr;
}

void torch_free(void *address, size_t size) {
    if (!size)
        return c10::free_cpu(address);
    device_pool.live -= size;
    c10::reportMemoryUsageToProfiler(address, -size, device_pool.live, device_pool.reserved, {TORCH_CUDA, 1});
}
}
