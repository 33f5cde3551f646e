/* Both ends of Paddle's plugin interface, by their offsets. As a library it is a plugin. As a
 * program it loads one with a table of the given size, and calls the allocators that Paddle's core never calls. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

typedef int (*callback)(int *device, void *address, size_t size);
typedef struct {
    size_t size;
    callback *table;
    size_t major, minor, patch;
    const char *type, *subtype;
    char reserved[32];
} parameters;
enum { DEVICE = 216 / 8, HOST = 240 / 8, UNIFIED = 256 / 8 };

static int allocate(int *device, void *address, size_t size) {
    return (*(void **)address = malloc(size)) ? 0 : 2;
}

static int deallocate(int *device, void *address, size_t size) {
    return free(address), 0;
}

void InitPlugin(parameters *given) {
    given->table[0] = NULL;
    given->type = "odd\"name";
    given->table[DEVICE] = given->table[HOST] = given->table[UNIFIED] = allocate;
    given->table[DEVICE + 1] = given->table[HOST + 1] = given->table[UNIFIED + 1] = deallocate;
}

int main(int count, char **arguments) {
    callback table[1024] = {(callback)atol(arguments[2])};
    parameters given = {sizeof given, table};
    ((void (*)(parameters *))dlsym(dlopen(arguments[1], RTLD_NOW), "InitPlugin"))(&given);
    const int slots[] = {DEVICE, HOST, UNIFIED};
    for (int device = 0; device < 3; device++) {
        void *address;
        size_t size = 4ul << 20 << device;
        int first = table[slots[device]](&device, &address, size);
        int freed = table[slots[device] + 1](&device, address, size);
        printf("%d %d %d\n", first, freed, table[slots[device]](&device, &address, size));
    }
}
