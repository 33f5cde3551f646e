#include "runtime.h"

int allocate_through_link(int size) {
    void *address;
    return hipMalloc(&address, size) ? -1 : size;
}
