#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), _exit(1)))

__attribute__((noipa, unused)) static void use_heap(void) {
    char *volatile block = (char *)malloc(100);
    memset(block, 7, 100);
    block = (char *)realloc(block, 300000);
    CHECK(block[99] == 7);
    free(block);
}

/* Only calls that are safe in a signal handler. */
__attribute__((noipa, unused)) static void use_kernel(void) {
    void *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED && munmap(pages, 8192) == 0);
    CHECK(close(open("/dev/null", O_RDONLY)) == 0);
}

__attribute__((unused)) static pthread_t start(void *(*function)(void *), void *argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, function, argument) == 0);
    return thread;
}

__attribute__((unused)) static void *join(pthread_t thread) {
    void *result;
    CHECK(pthread_join(thread, &result) == 0);
    return result;
}

__attribute__((unused)) static int status_of(pid_t child) {
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    return status;
}
