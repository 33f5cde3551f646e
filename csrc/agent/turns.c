/* Gives the agent a turn now and then, with no thread and no signal of its own, and keeps each task to its budget. */
#include "agent/turns.h"

#include <errno.h>
#include <math.h>

#include "agent/agent.h"
#include "agent/guard.h"
#include "agent/holders/growth.h"
#include "agent/holders/search.h"
#include "agent/native.h"
#include "agent/waiting.h"

#define NEVER UINT64_MAX
#define CALM_SHARE 0.125 /* of the budget of a task that rests, while nothing is seen to grow */
#define LASTING_SECONDS 2
#define CLOCK_EVERY 64       /* items */
#define LEAST_BUSY 0.25      /* a process that mostly waits has this much of the budget */
#define BRIEF_SECONDS 0.0005 /* of a run cost no more in such a process, if the task rests or something has grown */

typedef struct {
    double paid_until, first, last, last_cpu, last_cost, usual_cost;
} budget;

typedef struct {
    size_t runs;
    double seconds, longest;
} tally;

/* Work that recurs ever more rarely as the job ages, and takes at most `share` of its process's time. */
typedef struct {
    const char *name;
    void (*work)(void);
    double share, shortest, longest;
    bool rests;        /* while nothing grows */
    double head_start; /* seconds that it may take at once, in a new program */
    bool (*is_wanted)(void);
    double price;   /* seconds that it must have saved up */
    double spacing; /* the share of its own age that it waits, if that is longer */
    budget budget;
    tally tally;
} task;

static task tasks[] = {
    {"heap stats", lt_send_heap_stats, .share = 0.001, .shortest = 0.1, .longest = 60},
    {"type cache", lt_forget_cached_names, .share = 0.0005, .shortest = 0.1, .longest = 2},
    {"look", lt_growth_look, .share = 0.001, .shortest = 0.05, .longest = 10, .rests = true, .head_start = 0.003},
    /* A job of a few seconds could not pay for the two or three searches that show a holder grow. */
    {"near", lt_search_near, .share = 0.0023, .shortest = 0.2, .longest = 60, .head_start = 0.04,
     .is_wanted = lt_growth_is_news, .price = 0.001, .spacing = 0.5},
    {"far", lt_search_far, .share = 0.0015, .shortest = 1, .longest = 600, .is_wanted = lt_far_search_is_wanted,
     .price = 0.04},
    {"peak", lt_search_for_peak, .share = 0.0002, .shortest = 0.1, .longest = 300, .head_start = 0.02,
     .is_wanted = lt_peak_is_news, .price = 0.001},
};

/* The main thread alone asks for its pending calls, so the lock of their queue is
 * never held by the asker, nor by a thread that a fork from the main thread leaves behind. */
static LT_THREAD_LOCAL bool main_thread;
static uint64_t due = NEVER;
static bool queued, hurried, awaits_credit;
static double job_start; /* a forked worker inherits it, and so is no more talkative than its parent */
static double process_start, alert_until;

static double least(double a, double b) {
    return a < b ? a : b;
}

static double most(double a, double b) {
    return a > b ? a : b;
}

double lt_read_clock(clockid_t clock) {
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

double lt_seconds(void) {
    return (double)lt_now() / 1e9;
}

double lt_thread_seconds(void) {
    return lt_read_clock(CLOCK_THREAD_CPUTIME_ID);
}

double lt_process_seconds(void) {
    return lt_read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

double lt_process_age(void) {
    return lt_seconds() - process_start;
}

bool lt_is_late(size_t done, double deadline) {
    return done % CLOCK_EVERY == 0 && lt_thread_seconds() > deadline;
}

void lt_turns_alert(void) {
    double now = lt_seconds();
    alert_until = now + most(3, (now - job_start) / 20);
}

static double due_time(const task *task, bool early) {
    const budget *budget = &task->budget;
    if (task->is_wanted && !task->is_wanted() && !hurried)
        return INFINITY;
    double aged =
        most((budget->last - job_start) / 60, budget->first ? (budget->last - budget->first) * task->spacing : 0);
    double interval = least(most(aged, task->shortest), task->longest) / (early && !task->is_wanted ? 4 : 1);
    if (task->rests && lt_seconds() > alert_until)
        interval = most(interval, budget->last_cost / (task->share * CALM_SHARE));
    double price = task->price ? task->price : budget->usual_cost;
    return hurried ? 0 : most(budget->last + interval, budget->paid_until + price / task->share);
}

static void run(task *task) {
    budget *budget = &task->budget;
    double began = lt_seconds(), before = lt_thread_seconds();
    task->work();
    double now = lt_seconds(), cpu = lt_process_seconds(), cost = lt_thread_seconds() - before;
    task->tally = (tally){task->tally.runs + 1, task->tally.seconds + cost, most(task->tally.longest, now - began)};
    /* The share is of the time that the process works, so each turn weighs more in one that often waits. */
    double busy = least(most((cpu - budget->last_cpu) / most(now - budget->last, 1e-6), LEAST_BUSY), 1);
    double brief = task->rests || now < alert_until ? BRIEF_SECONDS : 0;
    cost += most(cost - brief, 0) * (1 / busy - 1);
    budget->first = budget->first ? budget->first : now;
    budget->last = now;
    budget->last_cpu = cpu;
    budget->usual_cost = least(cost, budget->last_cost);
    budget->last_cost = cost;
    /* Time that was not used may be saved up, but not for ever. */
    budget->paid_until = most(budget->paid_until, now - task->longest) + cost / task->share;
}

static void schedule(void) {
    double first = due_time(tasks, false);
    for (const task *task = tasks + 1; task < tasks + LT_COUNT(tasks); task++)
        first = least(first, due_time(task, false));
    due = (uint64_t)(first * 1e9);
}

/* A job may fork any number of workers, so one gets its credit only once it has lasted. */
static void give_late_credit(void) {
    if (!awaits_credit || !lt_has_lasted())
        return;
    awaits_credit = false;
    for (task *task = tasks; task < tasks + LT_COUNT(tasks); task++)
        task->budget.paid_until -= most(task->head_start, task->price) / task->share;
}

static void take_turn(bool early) {
    if (due == NEVER)
        return;
    due = NEVER; /* what a framework allocates for a search asks for no further turn */
    if (!lt_active())
        return;
    int saved = errno;
    bool overflowed = lt_has_overflowed();
    lt_end_returned_loop();
    give_late_credit();
    for (task *task = tasks; task < tasks + LT_COUNT(tasks); task++)
        if (lt_seconds() >= due_time(task, early))
            run(task);
    schedule();
    lt_restore_overflowed(overflowed);
    errno = saved;
}

bool lt_turns_are_taken(void) {
    return due != NEVER;
}

bool lt_has_lasted(void) {
    return lt_process_age() > most(LASTING_SECONDS, process_start - job_start);
}

void lt_turn_if_due(uint64_t now) {
    if (now >= due)
        take_turn(false);
}

static int between_bytecodes(void *unused) {
    (void)unused;
    queued = false;
    take_turn(false);
    return 0;
}

void lt_agent_poke(void) {
    if (lt_roughly_now() < __atomic_load_n(&due, __ATOMIC_RELAXED) || !py.Py_IsInitialized())
        return;
    int saved = errno;
    if (!main_thread) {
        lt_ask_this_thread_for_turn();
    } else if (!queued) {
        queued = true;
        if (py.Py_AddPendingCall(between_bytecodes, NULL) != 0)
            queued = false;
    }
    errno = saved;
}

void lt_turns_forget(void) {
    due = NEVER;
    job_start = 0;
}

py_object *lt_native_begin_turns(py_object *module, py_object *unused) {
    (void)module, (void)unused;
    double now = lt_seconds(), cpu = lt_process_seconds();
    bool forked = job_start != 0;
    if (!forked)
        job_start = now;
    process_start = now;
    awaits_credit = forked;
    for (task *task = tasks; task < tasks + LT_COUNT(tasks); task++)
        task->budget = (budget){now - (forked ? 0 : task->head_start / task->share), .last = now, .last_cpu = cpu};
    lt_heap_stats_begin();
    lt_type_cache_begin();
    lt_search_begin();
    lt_waiting_begin();
    lt_turns_alert();
    main_thread = true;
    queued = false;
    schedule();
    return PY_NONE;
}

py_object *lt_native_stop_turns(py_object *module, py_object *unused) {
    (void)module, (void)unused;
    due = NEVER;
    return PY_NONE;
}

py_object *lt_native_at_boundary(py_object *module, py_object *unused) {
    (void)module, (void)unused;
    take_turn(true);
    return PY_NONE;
}

py_object *lt_native_hurry(py_object *module, py_object *unused) {
    (void)module, (void)unused;
    hurried = true;
    if (due != NEVER)
        schedule();
    return PY_NONE;
}

py_object *lt_native_costs(py_object *module, py_object *unused) {
    (void)module, (void)unused;
    py_object *list = py.PyList_New(0);
    for (task *task = tasks; list && task < tasks + LT_COUNT(tasks); task++) {
        py_object *row =
            py.Py_BuildValue("skdd", task->name, task->tally.runs, task->tally.seconds, task->tally.longest);
        task->tally = (tally){0};
        if (!row || py.PyList_Append(list, row) != 0)
            lt_python_keep(&list, NULL);
        py.Py_DecRef(row);
    }
    return list;
}
