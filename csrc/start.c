/* Starts the shim in a new program or a forked child. It calls into every other folder, so it stands above them. */
#include "start.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/blocks.h"
#include "core/checkers.h"
#include "core/connect.h"
#include "core/notes.h"
#include "core/ring.h"
#include "core/sampler.h"
#include "hooks/hooks.h"
#include "stacks/layout.h"
#include "stacks/stacks.h"

#define DEFAULT_SAMPLE_BYTES 262144
#define COMMAND_BYTES 3072
#define VARIABLES_BYTES 1024
#define LONGEST_VARIABLE 64 /* a longer one holds no number, and would crowd out those that do */

/* The names of the variables that tell ranks, with commas between. The launcher has the list. */
static char wanted_variables[VARIABLES_BYTES];
static char socket_name[LT_SOCKET_NAME_BYTES];

static size_t append(char *text, size_t used, size_t room, const char *word) {
    LT_ASSERT(used < room);
    size_t length = strnlen(word, room - used - 1);
    memcpy(text + used, word, length);
    text[used + length] = 0;
    return used + length + 1;
}

static bool is_wanted(const char *variable) {
    for (const char *name = wanted_variables; *name;) {
        size_t length = strcspn(name, ",");
        if (*name == *variable && strncmp(variable, name, length) == 0 && variable[length] == '=')
            return strnlen(variable, LONGEST_VARIABLE) < LONGEST_VARIABLE;
        name += length + (name[length] == ',');
    }
    return false;
}

/* A forked child sends no words: its command is its parent's. */
static void announce(char *const *command, char *const *environment) {
    static char text[COMMAND_BYTES + VARIABLES_BYTES];
    uint64_t words = 0;
    size_t used = 0;
    for (; command && command[words] && used < COMMAND_BYTES; words++)
        used = append(text, used, COMMAND_BYTES, command[words]);
    for (; environment && *environment && used + LONGEST_VARIABLE <= sizeof text; environment++)
        if (is_wanted(*environment))
            used = append(text, used, sizeof text, *environment);
    LT_ASSERT(used <= sizeof text);
    lt_write(LT_START, &words, sizeof words, text, used);
}

static void in_forked_child(void) {
    if (!*socket_name)
        return;
    int saved = errno;
    lt_blocks_after_fork();
    lt_stacks_after_fork();
    lt_sampler_restart();
    lt_connect(socket_name, lt_fork_marker() ? lt_fork_marker() : 1);
    announce(NULL, environ);
    errno = saved;
}

static void at_exit(int status, void *unused) {
    (void)unused;
    lt_exiting(status);
}

static uint64_t number_in(const char *text, uint64_t otherwise) {
    if (!text || *text < '0' || *text > '9')
        return otherwise;
    uint64_t value = 0;
    while (*text >= '0' && *text <= '9')
        value = value * 10 + (uint64_t)(*text++ - '0');
    return value;
}

static void prepare_once(void) {
    static bool prepared;
    if (prepared)
        return;
    prepared = true;
    lt_stacks_init();
    lt_mappings_init();
    lt_segments_init();
    lt_threads_init();
    lt_pymalloc_init();
    pthread_atfork(lt_before_fork, NULL, in_forked_child);
    on_exit(at_exit, NULL);
}

void lt_start(char *(*setting)(const char *name), char *const *command, char *const *environment) {
    const char *name = setting("LEAKTRACE_SOCKET"), *variables = setting("LEAKTRACE_VARIABLES");
    append(wanted_variables, 0, sizeof wanted_variables, variables ? variables : "");
    uint64_t sample_bytes = number_in(setting("LEAKTRACE_SAMPLE_BYTES"), 0);
    lt_settings.native_stacks = number_in(setting("LEAKTRACE_NATIVE"), 1) != 0;
    lt_settings.sample_bytes = sample_bytes ? sample_bytes : DEFAULT_SAMPLE_BYTES;
    lt_settings.is_attached = !command;
    if (name && !lt_beside_checker()) {
        append(socket_name, 0, sizeof socket_name, name);
        lt_connect(socket_name, 0);
    }
    if (lt_active()) {
        lt_thread.muted++;
        announce(command, environment);
        prepare_once();
        lt_thread.muted--;
        LT_ASSERT(lt_thread.muted == 0);
    }
    lt_sampler_restart();
}

void lt_stop(void) {
    *socket_name = 0;
    lt_disconnect();
    lt_blocks_forget();
    lt_stacks_for_new_collector();
}

__attribute__((constructor(101))) static void when_loaded(int argc, char **argv, char **environment) {
    (void)argc;
    int saved = errno;
    lt_find_reals();
    lt_heap_init();
    lt_start(getenv, argv, environment);
    if (lt_active() && !lt_heap_is_hooked())
        lt_notice("hidden heap", "A process has an allocator in front of leaktrace's, so its heap is not seen. If "
                                 "a script sets LD_PRELOAD, let it add its library at the end.");
    if (lt_active() && lt_python.is_free_threaded)
        lt_notice("agent", "Epochs and holders are missing: the agent cannot run in a free-threaded Python.");
    errno = saved;
}
