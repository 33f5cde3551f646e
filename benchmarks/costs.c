/* costs threads N | fork | exec: prints the CPU nanoseconds of one malloc and free in each of N threads at once,
 * or the wall nanoseconds of one fork, or of one spawned program, with its wait. */
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CALLS 10000000
#define CHILDREN 300
#define MOST_THREADS 64

static double now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static void *allocate(void *unused) {
    for (int i = 0; i < CALLS; i++) {
        void *volatile block = malloc(16 + i % 256);
        free(block);
    }
    return unused;
}

static double time_threads(int count) {
    pthread_t threads[MOST_THREADS];
    double start = now(CLOCK_PROCESS_CPUTIME_ID);
    for (int i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, allocate, NULL);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return (now(CLOCK_PROCESS_CPUTIME_ID) - start) / count / CALLS;
}

static double time_children(int exec) {
    double start = now(CLOCK_MONOTONIC);
    for (int i = 0; i < CHILDREN; i++) {
        pid_t child;
        if (exec)
            posix_spawn(&child, "/bin/true", NULL, NULL, (char *[]){"true", NULL}, environ);
        else if ((child = fork()) == 0)
            _exit(0);
        waitpid(child, NULL, 0);
    }
    return (now(CLOCK_MONOTONIC) - start) / CHILDREN;
}

int main(int count, char **words) {
    if (count == 3 && atoi(words[2]) > 0 && atoi(words[2]) <= MOST_THREADS)
        printf("%f\n", time_threads(atoi(words[2])));
    else if (count == 2)
        printf("%f\n", time_children(strcmp(words[1], "exec") == 0));
    else
        return 2;
    return 0;
}
