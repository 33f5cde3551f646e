// Keeps a known amount through each of CUDA's allocators, with the static runtime, and then asks for too much.
#include <cstdio>
#include <cstdlib>

#define CHECK(call)                                                                                                    \
    if (cudaError_t status = call)                                                                                     \
    return std::fprintf(stderr, "%s: %s\n", #call, cudaGetErrorString(status)), 1

int main() {
    const size_t MIB = 1 << 20;
    int devices = 0;
    if (cudaGetDeviceCount(&devices) || !devices)
        return 77;
    void *address;
    CHECK(cudaMalloc(&address, 256 * MIB));
    CHECK(cudaFree(address));
    CHECK(cudaMalloc(&address, 64 * MIB));
    CHECK(cudaMallocManaged(&address, 32 * MIB));
    CHECK(cudaMallocAsync(&address, 16 * MIB, 0));
    CHECK(cudaMallocHost(&address, 64 * MIB));
    CHECK(cudaHostRegister(std::aligned_alloc(4096, 32 * MIB), 32 * MIB, 0));
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMalloc(&address, MIB << 24));
}
