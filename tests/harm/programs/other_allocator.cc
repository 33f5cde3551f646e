// Prints figures that tell allocators apart, and hands blocks between C, C++, threads and a child.
#include <malloc.h>
#include <string>
#include <vector>

#include "common.h"

struct alignas(256) Aligned {
    char bytes[300];
};

static void *make(void *) {
    return new std::vector<std::string>(2000, std::string(500, 'x'));
}

int main() {
    for (size_t size : {1, 100, 5000, 70000, 3000000}) {
        void *block = malloc(size);
        char *array = new char[size];
        printf("%zu: %zu %zu\n", size, malloc_usable_size(block), malloc_usable_size(array));
        free(block);
        delete[] array;
    }
    Aligned *volatile aligned = new Aligned;
    CHECK((size_t)aligned % 256 == 0);
    delete aligned;
    delete (std::vector<std::string> *)join(start(make, nullptr));
    pid_t child = fork();
    if (child == 0)
        use_heap(), _exit(0);
    CHECK(status_of(child) == 0);
    puts("done");
}
