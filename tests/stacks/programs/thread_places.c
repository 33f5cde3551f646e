/* Looks for the variable of the library that it is linked with, and of a copy that it loads from argv[1]. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#include "stacks/thread_local.h"

void set_variable(void *), *get_variable(void);

static ptrdiff_t place;

static void *compare(void *value) {
    bool was_empty = !lt_thread_local_at(place);
    set_variable(value);
    puts(was_empty && lt_thread_local_at(place) == value ? "read" : "misread");
    return NULL;
}

LT_EXPORT int main(int argc, char **argv) {
    pthread_t thread;
    place = lt_thread_local_behind(get_variable);
    compare(&argc);
    pthread_create(&thread, NULL, compare, argv);
    pthread_join(thread, NULL);
    void *(*get_late)(void) = dlsym(dlopen(argv[1], RTLD_NOW), "get_variable");
    get_late();
    puts(lt_thread_local_behind(get_late) ? "placed" : "refused");
    return 0;
}
