// A Paddle custom device, "demo_npu", that needs no hardware. It has no kernels, so Paddle keeps tensors in its memory
// and computes on the CPU. Its two devices each hold PLUGIN_CAPACITY_MIB, less PLUGIN_TAKEN_MIB that "others" use.
//
// It behaves as the plugins in PaddleCustomDevice 77090b6 do, by their backends/*/runtime/runtime.cc. Eight of the nine
// zero the table, and intel_hpu overwrites the version. PLUGIN_FAILS chooses what a full device does:
//   status  returns C_FAILED, as gcu and custom_cpu do
//   exit    prints, and calls exit(-1), as npu does
//   throw   as mlu and intel_hpu do
//   null    returns C_SUCCESS with no address, which none was seen to do
// With PLUGIN_MALLOCS its memory comes from malloc, as custom_cpu's does.
// With PLUGIN_RUNTIME, the path of a library, it first asks that for too much through aclrtMalloc, as npu would have.
// With PLUGIN_FAULTS as well, that call has a bad argument.
#include <dlfcn.h>
#include <sys/mman.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <string_view>

#include "paddle/phi/backends/device_ext.h"

namespace {

constexpr size_t DEVICES = 2;
std::atomic<size_t> reserved[DEVICES];
thread_local int current;

size_t mebibytes(const char *variable, size_t usual) {
    const char *text = std::getenv(variable);
    return (text ? std::strtoull(text, nullptr, 10) : usual) << 20;
}

size_t capacity() {
    return mebibytes("PLUGIN_CAPACITY_MIB", 1024);
}

size_t room(int device) {
    return capacity() - mebibytes("PLUGIN_TAKEN_MIB", 0) - reserved[device];
}

const bool mallocs = std::getenv("PLUGIN_MALLOCS");

C_Status map(const C_Device, void **address, size_t size) {
    if (mallocs)
        return (*address = std::malloc(size)) ? C_SUCCESS : C_FAILED;
    *address = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return *address == MAP_FAILED ? C_FAILED : C_SUCCESS;
}

C_Status unmap(const C_Device, void *address, size_t size) {
    if (mallocs)
        return std::free(address), C_SUCCESS;
    return munmap(address, size) ? C_ERROR : C_SUCCESS;
}

C_Status fail(void **address) {
    if (const char *runtime = std::getenv("PLUGIN_RUNTIME"))
        ((int (*)(void **, size_t, int))dlsym(dlopen(runtime, RTLD_NOW), "aclrtMalloc"))(
            address, 1ul << 40, std::getenv("PLUGIN_FAULTS") ? 0 : 6);
    const char *variable = std::getenv("PLUGIN_FAILS");
    std::string_view way = variable ? variable : "status";
    if (way == "exit") {
        std::fputs("Call aclrtMalloc failed : 207001\n", stderr);
        std::exit(-1);
    }
    if (way == "throw")
        throw std::runtime_error("CNRT error(100100)");
    return *address = nullptr, way == "null" ? C_SUCCESS : C_FAILED;
}

C_Status allocate(const C_Device device, void **address, size_t size) {
    if (size > room(device->id) || map(device, address, size) != C_SUCCESS)
        return fail(address);
    reserved[device->id] += size;
    return C_SUCCESS;
}

C_Status deallocate(const C_Device device, void *address, size_t size) {
    reserved[device->id] -= size;
    return unmap(device, address, size);
}

C_Status copy(const C_Device, void *target, const void *source, size_t size) {
    std::memcpy(target, source, size);
    return C_SUCCESS;
}

C_Status copy_in_stream(const C_Device device, C_Stream, void *target, const void *source, size_t size) {
    return copy(device, target, source, size);
}

template <typename... Arguments> C_Status succeed(Arguments...) {
    return C_SUCCESS;
}

template <typename Handle> C_Status create(const C_Device, Handle *handle) {
    static std::atomic<size_t> made;
    *handle = reinterpret_cast<Handle>(++made);
    return C_SUCCESS;
}

} // namespace

// The plugin's own count, for tests to compare with.
extern "C" size_t plugin_reserved(int device) {
    return reserved[device];
}

void InitPlugin(CustomRuntimeParams *params) {
    PADDLE_CUSTOM_RUNTIME_CHECK_VERSION(params);
    params->device_type = const_cast<char *>("demo_npu");
    params->sub_device_type = const_cast<char *>("v1");
    params->version = {1, 16, 0};
    C_DeviceInterface &table = *params->interface;
    std::memset(&table, 0, sizeof table);

    table.initialize = table.finalize = succeed<>;
    table.init_device = table.deinit_device = table.synchronize_device = succeed<C_Device>;
    table.set_device = [](const C_Device device) { return current = device->id, C_SUCCESS; };
    table.get_device = [](const C_Device device) { return device->id = current, C_SUCCESS; };
    table.get_device_count = [](size_t *count) { return *count = DEVICES, C_SUCCESS; };
    table.get_device_list = [](size_t *devices) { return devices[0] = 0, devices[1] = 1, C_SUCCESS; };

    table.create_stream = create<C_Stream>;
    table.create_event = create<C_Event>;
    table.destroy_stream = table.query_stream = table.synchronize_stream = succeed<C_Device, C_Stream>;
    table.destroy_event = table.query_event = table.synchronize_event = succeed<C_Device, C_Event>;
    table.record_event = table.stream_wait_event = succeed<C_Device, C_Stream, C_Event>;

    table.device_memory_allocate = table.unified_memory_allocate = allocate;
    table.device_memory_deallocate = table.unified_memory_deallocate = deallocate;
    table.host_memory_allocate = map;
    table.host_memory_deallocate = unmap;
    table.memory_copy_h2d = table.memory_copy_d2h = table.memory_copy_d2d = copy;
    table.async_memory_copy_h2d = table.async_memory_copy_d2h = table.async_memory_copy_d2d = copy_in_stream;
    table.device_memory_set = [](const C_Device, void *address, unsigned char value, size_t size) {
        return std::memset(address, value, size), C_SUCCESS;
    };
    table.device_memory_stats = [](const C_Device device, size_t *total, size_t *free) {
        return *total = capacity(), *free = room(device->id), C_SUCCESS;
    };
    table.device_min_chunk_size = [](const C_Device, size_t *size) { return *size = 256, C_SUCCESS; };
}
