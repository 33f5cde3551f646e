/* Replaces the two basic operators, with a header. The array, sized and nothrow forms must all end up in them. */
#include <new>
#include <stdio.h>
#include <stdlib.h>

static int made, freed;

void *operator new(size_t size) {
    made++;
    return (char *)malloc(size + 16) + 16;
}

void operator delete(void *block) noexcept {
    freed++;
    free((char *)block - 16);
}

int main() {
    delete new long;
    delete[] new char[10];
    delete new (std::nothrow) long;
    printf("[%d, %d]\n", made, freed);
}
