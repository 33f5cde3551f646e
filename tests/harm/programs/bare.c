/* Closes every descriptor and clears its environment, as a daemon does, then forks and runs itself again. */
#include "common.h"

extern char **environ;

static int count_open(void) {
    int count = 0;
    for (int number = 0; number < 4096; number++)
        count += fcntl(number, F_GETFD) >= 0;
    return count;
}

int main(int count, char **arguments) {
    if (count > 1)
        return use_heap(), 10 * count_open() + (environ[0] != NULL);
    printf("%d open, next %d\n", count_open(), dup(0));
    fflush(stdout);
    CHECK(dup2(1, 200) == 200);
    for (int number = 0; number < 4096; number++)
        if (number != 200)
            close(number);
    clearenv();
    use_heap(), use_kernel();
    for (int again = 0; again < 2; again++) {
        pid_t child = fork();
        if (child == 0 && again)
            execve(arguments[0], (char *[]){arguments[0], "again", NULL}, (char *[]){NULL});
        if (child == 0)
            use_heap(), _exit(10 * count_open() + open("/dev/null", O_RDONLY));
        dprintf(200, "child: %d\n", WEXITSTATUS(status_of(child)));
    }
    dprintf(200, "done\n");
}
