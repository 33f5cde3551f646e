// Leaves hooks by an exception, by longjmp and by cancellation.
#include <csetjmp>
#include <new>
#include <sys/stat.h>

#include "common.h"

static volatile size_t too_much = (size_t)1 << 60;
static void *volatile kept;
static std::jmp_buf landing;

struct Witness {
    const char *name;
    ~Witness() {
        use_heap();
        printf("unwound %s\n", name);
    }
};

template <typename Caught, typename Call> static void expect(const char *name, Call call) {
    try {
        Witness witness{name};
        kept = call();
        CHECK(!"it returned");
    } catch (const Caught &) {
    }
}

static void *block_in_open(void *) {
    Witness witness{"cancelled open"};
    open("pipe", O_RDONLY);
    return nullptr;
}

// A request to cancel must stay pending through calls that are no cancellation points.
static void *outlive_cancel(void *) {
    pthread_cancel(pthread_self());
    for (int round = 0; round < 20000; round++)
        free(kept = malloc(1000));
    munmap(mmap(nullptr, 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
    return nullptr;
}

int main() {
    expect<std::bad_alloc>("new", [] { return operator new(too_much); });
    expect<std::bad_alloc>("new[]", [] { return operator new[](too_much); });
    expect<std::bad_alloc>("aligned new", [] { return operator new(too_much, std::align_val_t(256)); });
    CHECK(!operator new(too_much, std::nothrow));
    std::set_new_handler([] { throw 42; });
    expect<int>("handler", [] { return operator new(too_much); });
    std::set_new_handler([] { std::longjmp(landing, 1); });
    if (!setjmp(landing))
        kept = operator new(too_much);
    use_heap(), use_kernel();

    mkfifo("pipe", 0600);
    pthread_t thread = start(block_in_open, nullptr);
    pthread_cancel(thread);
    CHECK(join(thread) == PTHREAD_CANCELED);
    CHECK(join(start(outlive_cancel, nullptr)) == nullptr);
    puts("done");
}
