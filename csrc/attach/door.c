/* Where `leaktrace attach` comes into a running process, and leaves it. The interpreter calls this on the main thread
 * between two bytecodes, where that thread holds no lock of the allocator or the loader. The order comes from a socket
 * named after the process, and with nobody there nothing happens. record/attach/door.py is the other side. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/agent.h"
#include "agent/frames.h"
#include "agent/guard.h"
#include "agent/native.h"
#include "agent/turns.h"
#include "core/checkers.h"
#include "core/connect.h"
#include "devices/shortage.h"
#include "hooks/hooks.h"
#include "linking/rebind.h"
#include "linking/relocations.h"
#include "start.h"

#define LONGEST_WAIT_MS 500
#define SCRIPT "attaching/entry.py"
#define PY_FILE_INPUT 257

enum answer { DONE = 'y', NOT_NOW = 'b', UNABLE = 'n' };

/* NAME=value, with a NUL after each. One that names no socket is the order to leave. */
static char order[8192];
static bool binds_operators, is_answering;

static char *setting(const char *name) {
    size_t length = strlen(name);
    for (char *entry = order; *entry; entry += strlen(entry) + 1)
        if (strncmp(entry, name, length) == 0 && entry[length] == '=')
            return entry + length + 1;
    return NULL;
}

static bool take_order(int door) {
    memset(order, 0, sizeof order);
    return poll(&(struct pollfd){door, POLLIN, 0}, 1, LONGEST_WAIT_MS) == 1 &&
           recv(door, order, sizeof order - 2, 0) > 0 && setting("LEAKTRACE_AGENT");
}

/* The agent may be in the middle of a change, and a compiler would take its code for the job's. */
static bool is_a_bad_moment(void) {
    uintptr_t frame = lt_innermost_frame(py.PyThreadState_Get());
    py_object *code = frame ? lt_frame_code(frame) : NULL;
    return (code && lt_author_of(lt_code_file(code)) == LT_AGENTS) || lt_may_be_compiling();
}

static py_object *compile_script(const char *folder) {
    static char path[sizeof order + sizeof SCRIPT + 3], source[16384];
    snprintf(path, sizeof path, "%s/" SCRIPT, folder);
    long file = syscall(SYS_openat, (long)AT_FDCWD, path, (long)(O_RDONLY | O_CLOEXEC));
    if (file < 0)
        return NULL;
    long size = syscall(SYS_read, file, source, sizeof source - 1);
    syscall(SYS_close, file);
    LT_ASSERT(size < (long)sizeof source - 1);
    source[size > 0 ? size : 0] = 0;
    snprintf(path, sizeof path, "<%s/" SCRIPT ">", folder);
    return py.Py_CompileStringExFlags(source, path, PY_FILE_INPUT, NULL, -1);
}

/* Those of the interrupted frame may be restricted, as in a named tuple's constructor. */
static py_object *own_builtins(void) {
    py_object *module = py.PyDict_GetItemString(py.PyImport_GetModuleDict(), "builtins");
    return module ? py.PyObject_GenericGetDict(module, NULL) : NULL;
}

/* False only with an exception that is the job's, as when Ctrl-C comes meanwhile. */
static bool tell_agent(bool is_leaving) {
    static py_object *globals;
    const char *folder = setting("LEAKTRACE_AGENT");
    py_object *code = compile_script(folder);
    if (!globals)
        globals = py.Py_BuildValue("{sNsN}", "__builtins__", own_builtins(), "NATIVE", PyInit__leaktrace_native());
    py_object *given = py.Py_BuildValue("{sysi}", "FOLDER", folder, "IS_LEAVING", is_leaving);
    bool is_ready = code && globals && given && py.PyDict_Update(globals, given) == 0;
    py_object *script = is_ready ? py.PyFunction_New(code, globals) : NULL;
    py_object *result = lt_call_agent(script, script ? py.Py_BuildValue("()") : NULL);
    py.Py_DecRef(script);
    py.Py_DecRef(given);
    py.Py_DecRef(code);
    py.Py_DecRef(result);
    return result != NULL;
}

static bool is_wanted(const char *hook) {
    return binds_operators || (strncmp(hook, "_Zn", 3) != 0 && strncmp(hook, "_Zd", 3) != 0);
}

static void withdraw(void) {
    lt_stop();
    lt_turns_forget();
    lt_forget_capacities();
    lt_pymalloc_leave();
    lt_unbind_hooks();
}

/* The hooks are bound before anything is recorded, so that no recorded block is freed unseen. */
static bool enter(void) {
    withdraw(); /* an earlier collector may have been killed */
    if (lt_notice_late_load()) {
        lt_heap_init();
        binds_operators = lt_operators_need_binding();
        lt_bind_hooks(is_wanted);
    }
    lt_start(setting, NULL, environ);
    if (!lt_active()) {
        withdraw();
        return false;
    }
    lt_pymalloc_enter();
    return true;
}

static enum answer obey(bool *has_raised) {
    if (lt_beside_checker() || !lt_agent_prepare())
        return UNABLE;
    lt_set_agent_folder(setting("LEAKTRACE_AGENT"));
    if (is_a_bad_moment())
        return NOT_NOW;
    bool is_leaving = !setting("LEAKTRACE_SOCKET");
    if (!is_leaving && !enter())
        return UNABLE;
    *has_raised = !tell_agent(is_leaving);
    if (is_leaving)
        withdraw();
    return DONE;
}

/* Another thread may fork while the agent's Python runs. */
static void in_forked_child(void) {
    is_answering = false;
    lt_end_storing();
}

/* A pending call of the interpreter's. */
LT_EXPORT int lt_answer_door(void *unused) {
    (void)unused;
    if (is_answering)
        return 0;
    is_answering = true;
    static bool follows_forks;
    follows_forks = follows_forks || pthread_atfork(NULL, NULL, in_forked_child) == 0;
    int saved = errno;
    bool has_raised = false;
    char name[LT_SOCKET_NAME_BYTES];
    snprintf(name, sizeof name, "leaktrace-door-%d", (int)getpid());
    int door = (int)lt_connect_to(name);
    if (door >= 0 && take_order(door))
        send(door, &(char){(char)obey(&has_raised)}, 1, MSG_NOSIGNAL);
    if (door >= 0)
        syscall(SYS_close, (long)door);
    errno = saved;
    is_answering = false;
    return has_raised ? -1 : 0;
}

py_object *lt_native_answer_door(py_object *module, py_object *unused) {
    (void)module, (void)unused;
    py.Py_AddPendingCall(lt_answer_door, NULL);
    return PY_NONE;
}
