/* Holds a steady 100 blocks of each kind and replaces them all the time, until a file "stop" appears.
 * With an argument, it scribbles on its own ring as it goes. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define HELD 100

static void *volatile blocks[HELD], *mappings[HELD];
static int descriptors[HELD];

__attribute__((noinline)) void replace_all(void) {
    for (int i = 0; i < HELD; i++) {
        for (int again = 0; again < 20; again++) {
            free(blocks[i]);
            blocks[i] = malloc(100000);
        }
        if (mappings[i]) {
            munmap(mappings[i], 1 << 20);
            close(descriptors[i]);
        }
        mappings[i] = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        descriptors[i] = open("/dev/null", O_RDONLY);
    }
}

static void scribble(void) {
    char line[512];
    unsigned long start = 0, end = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps))
        if (strstr(line, "memfd:leaktrace"))
            sscanf(line, "%lx-%lx", &start, &end);
    fclose(maps);
    for (int i = 0; i < 20000; i++)
        ((char *)start)[rand() % (i < 200 ? 1024 : end - start)] = (char)rand();
}

static void turn(int times) {
    for (int i = 0; i < times; i++, usleep(2000))
        replace_all();
}

int main(int count, char **words) {
    (void)words;
    for (int round = 1; access("stop", F_OK) != 0; round++) {
        turn(10);
        if (count > 1 && round <= 3)
            scribble();
        printf("round %d\n", round);
        fflush(stdout);
    }
    for (int i = 0; i < 100; i++, usleep(20000))
        turn(1);
    return 0;
}
