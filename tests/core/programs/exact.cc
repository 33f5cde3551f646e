/* Each function keeps a known amount, which its name in the trace must show to the byte. */
#include <dlfcn.h>
#include <malloc.h>
#include <new>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define SITE extern "C" __attribute__((noinline)) void

static void *volatile sink;
static volatile size_t too_much = SIZE_MAX / 4;
static const size_t page = getpagesize();

struct alignas(256) Aligned {
    char bytes[512];
};

static char *map_pages(size_t count, void *at = nullptr, int flags = 0) {
    return (char *)mmap(at, count * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
}

SITE with_malloc() {
    for (int i = 1; i <= 1000; i++)
        sink = malloc(i);
}

SITE with_calloc() {
    sink = calloc(7, 11);
}

SITE with_realloc() {
    sink = realloc(sink = realloc(nullptr, 10), 1 << 20);
    sink = reallocarray(sink = malloc(5), 9, 100);
}

SITE with_failed_realloc() {
    sink = realloc(sink = malloc(123), too_much);
}

SITE with_alignment() {
    void *block;
    if (posix_memalign(&block, 64, 1000) == 0)
        sink = block;
    sink = aligned_alloc(128, 256);
    sink = memalign(32, 30);
    sink = valloc(4);
}

SITE with_new() {
    sink = new char[300];
    sink = new (std::nothrow) int64_t;
    sink = new Aligned;
}

SITE with_frees() {
    free(sink = malloc(1 << 22));
    sink = realloc(sink = malloc(10), 0);
    delete (Aligned *)(sink = new Aligned);
    delete[] (char *)(sink = new char[10]);
    delete (int64_t *)(sink = new int64_t);
    if (auto free_sized = (void (*)(void *, size_t))dlsym(RTLD_DEFAULT, "free_sized"))
        free_sized(sink = malloc(77), 77);
}

SITE with_partial_munmap() {
    char *pages = map_pages(100);
    munmap(pages + 10 * page, 20 * page);
    munmap(pages + 90 * page, 10 * page - 1);
    sink = pages;
}

SITE with_mremap() {
    sink = mremap(map_pages(10), 10 * page, 1000 * page, MREMAP_MAYMOVE);
}

SITE with_fixed_mapping() {
    char *pages = map_pages(10);
    sink = mmap(pages, 4 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    sink = map_pages(2, pages + 8 * page, MAP_FIXED);
}

int main() {
    with_malloc(), with_calloc(), with_realloc(), with_failed_realloc(), with_alignment(), with_new(), with_frees();
    with_partial_munmap(), with_mremap(), with_fixed_mapping();
    return 0;
}
