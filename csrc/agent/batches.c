/* Follows a steady pass: one that has nothing new to tell, so that its batches need none of the agent's Python. */
#include "agent/counts.h"
#include "agent/frames.h"
#include "agent/native.h"
#include "agent/turns.h"
#include "agent/watched.h"
#include "core/notes.h"
#include "core/ring.h"

typedef struct {
    uintptr_t code; /* of the function whose `for` owns the iterator; only compared, and 0 if there is none */
    void *thread;
    unsigned label_after;
    long long serial; /* negative if the pass is not reported */
    unsigned long long batches_before;
} loop;

static struct {
    py_object *token;
    uintptr_t iterator; /* only compared, and 0 while no pass is steady */
    int trained;
    bool ended;
    unsigned long long backwards, batches, last;
    loop loop;
} steady;

static unsigned phase_label, pass_label;
static uint64_t backwards;

static py_object *set_label(unsigned *label, py_object *arguments) {
    if (!py.PyArg_ParseTuple(arguments, "I", label))
        return NULL;
    lt_set_label(phase_label ? phase_label : pass_label);
    return PY_NONE;
}

py_object *lt_native_set_phase_label(py_object *module, py_object *arguments) {
    (void)module;
    return set_label(&phase_label, arguments);
}

py_object *lt_native_set_pass_label(py_object *module, py_object *arguments) {
    (void)module;
    return set_label(&pass_label, arguments);
}

py_object *lt_native_count_backward(py_object *module, py_object *arguments) {
    (void)module;
    py_object *keywords = py.PyTuple_GetItem(arguments, 1);
    if (!keywords)
        return NULL;
    /* torch.autograd.grad shares the engine's entry, and evaluation may call it too. */
    py_object *accumulate = keywords == py.none ? NULL : py.PyDict_GetItemString(keywords, "accumulate_grad");
    int accumulates = accumulate ? py.PyObject_IsTrue(accumulate) : 1;
    backwards += accumulates > 0;
    return accumulates < 0 ? NULL : accumulates ? py.PyLong_FromUnsignedLongLong(backwards) : PY_NONE;
}

py_object *lt_native_backwards(py_object *module, py_object *unused) {
    (void)module, (void)unused;
    return py.PyLong_FromUnsignedLongLong(backwards);
}

py_object *lt_native_begin_steady(py_object *module, py_object *arguments) {
    (void)module;
    py_object *token;
    unsigned long iterator;
    loop *loop = &steady.loop;
    if (!py.PyArg_ParseTuple(arguments, "OkpK(kILK)", &token, &iterator, &steady.trained, &steady.backwards,
                             &loop->code, &loop->label_after, &loop->serial, &loop->batches_before))
        return NULL;
    loop->thread = py.PyThreadState_Get();
    steady.iterator = iterator;
    steady.batches = 0;
    steady.ended = false;
    steady.last = lt_now();
    lt_python_keep(&steady.token, token);
    return PY_NONE;
}

py_object *lt_native_end_steady(py_object *module, py_object *unused) {
    (void)module, (void)unused;
    unsigned long long batches = steady.batches;
    int ended = steady.ended;
    steady.iterator = steady.batches = 0;
    steady.ended = false;
    return batches || ended ? py.Py_BuildValue("OKdi", steady.token, batches, (double)steady.last / 1e9, ended)
                            : PY_NONE;
}

void lt_end_returned_loop(void) {
    const loop *loop = &steady.loop;
    if (!steady.iterator || !loop->code || loop->thread != py.PyThreadState_Get())
        return;
    for (uintptr_t frame = lt_innermost_frame(loop->thread); frame;)
        if ((uintptr_t)lt_leave_frame(&frame) == loop->code)
            return;
    if (loop->serial >= 0)
        lt_notef(0, 0,
                 "{\"kind\":\"pass_end\",\"pass\":%lld,\"label\":%u,\"how\":\"abandoned\",\"batches\":%llu,"
                 "\"trained\":%s,\"idle\":%llue-9}",
                 loop->serial, pass_label, loop->batches_before + steady.batches, steady.trained ? "true" : "false",
                 lt_now() - steady.last);
    steady.iterator = 0;
    steady.ended = true;
    pass_label = loop->label_after;
    lt_set_label(phase_label ? phase_label : pass_label);
}

static bool is_steady(const py_object *iterator) {
    return iterator && (uintptr_t)iterator == steady.iterator && (steady.trained || backwards == steady.backwards);
}

static py_object *next_steady(lt_watched *watched, py_object *iterator, py_object *arguments, py_object *keywords) {
    py_object *token = steady.token;
    py.Py_IncRef(token);
    py_object *batch = py.PyObject_Call(watched->function, arguments, keywords);
    if (batch && steady.iterator == (uintptr_t)iterator)
        steady.batches++;
    else
        batch = lt_watched_finish(watched, token, batch);
    py.Py_DecRef(token);
    return batch;
}

py_object *lt_watched_next(lt_watched *watched, py_object *arguments, py_object *keywords) {
    py_object *iterator = lt_count_items(arguments) ? lt_item(arguments, 0) : NULL;
    py_object *batch = is_steady(iterator) ? next_steady(watched, iterator, arguments, keywords)
                                           : lt_watched_call(watched, arguments, keywords);
    if (batch) {
        uint64_t now = lt_now();
        if (steady.iterator == (uintptr_t)iterator)
            steady.last = now;
        lt_count(LT_BATCH, 1, now);
        lt_turn_if_due(now);
    }
    return batch;
}
