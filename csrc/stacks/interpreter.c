#include "stacks/interpreter.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "stacks/layout.h"
#include "stacks/memory.h"
#include "stacks/thread_local.h"

static const lt_layout layouts[] = {
#include "stacks/layouts.inc"
};

lt_interpreter lt_python;
static ptrdiff_t thread_place;

static void *symbol(const char *name) {
    return lt_real_dlsym()(RTLD_DEFAULT, name);
}

typedef struct {
    unsigned version;
    bool is_settled; /* layouts change within a version until its first release candidate */
    int length;      /* of its text */
} release;

/* From "3.11.7 (main, ..." or "3.15.0b2 (main, ...". */
static release parse_release(const char *text) {
    size_t length = strcspn(text, " ");
    release found = {.is_settled = strcspn(text, "ab") >= length, .length = (int)length};
    if (!text[0] || text[1] != '.')
        return found;
    unsigned minor = 0;
    for (const char *digit = text + 2; *digit >= '0' && *digit <= '9'; digit++)
        minor = minor * 10 + (unsigned)(*digit - '0');
    found.version = (unsigned)(text[0] - '0') << 8 | (minor & 0xff);
    return found;
}

/* Reference-tracing builds, and forks of CPython, lay their objects out differently. */
static bool layout_fits(const lt_layout *layout, uintptr_t code_type) {
    uintptr_t name = lt_load(code_type + layout->type_name);
    return layout->free_threaded == lt_python.is_free_threaded && lt_readable(name, sizeof "code") &&
           !memcmp((const char *)name, "code", sizeof "code") &&
           lt_load(code_type + layout->type_basic_size) == layout->code_size;
}

static void *this_thread_by_place(void) {
    return lt_thread_local_at(thread_place);
}

/* These two only read a variable. They need no GIL, and spare us offsets that patch releases move. */
static bool find_getters(unsigned version) {
    lt_python.this_thread = symbol("PyGILState_GetThisThreadState");
    lt_python.is_finalizing = symbol(version >= 0x030d ? "Py_IsFinalizing" : "_Py_IsFinalizing");
    if (lt_python.this_thread && version >= 0x030f) { /* where the variable became thread-local */
        thread_place = lt_thread_local_behind(lt_python.this_thread);
        lt_python.this_thread = thread_place ? this_thread_by_place : NULL;
    }
    return lt_python.this_thread && lt_python.is_finalizing;
}

static void adopt(unsigned version) {
    lt_python.code_type = (uintptr_t)symbol("PyCode_Type");
    lt_python.eval_loop = (uintptr_t)symbol("_PyEval_EvalFrameDefault");
    for (const lt_layout *layout = layouts; layout < layouts + LT_COUNT(layouts); layout++)
        if (layout->version == version && layout_fits(layout, lt_python.code_type) && find_getters(version))
            lt_python.layout = *layout;
}

void lt_interpreter_init(void) {
    static char problem[200];
    const char *(*get_version)(void) = symbol("Py_GetVersion");
    if (!get_version)
        return;
    const char *text = get_version();
    release found = parse_release(text);
    lt_python.is_free_threaded = symbol("_Py_DecRefShared") != NULL;
    if (found.is_settled)
        adopt(found.version);
    if (lt_python.layout.version)
        return;
    snprintf(problem, sizeof problem,
             "This build of Python %.*s cannot be read, so its stacks have no Python frames. "
             "leaktrace reads the releases of CPython 3.7 to 3.%u.",
             found.length, text, layouts[LT_COUNT(layouts) - 1].version & 0xffu);
    lt_python.problem = problem;
}

unsigned lt_python_version(void) {
    return lt_python.layout.version;
}

void *lt_python_thread(void) {
    return lt_python.layout.version && !lt_python.is_finalizing() ? lt_python.this_thread() : NULL;
}

/* The object that a frame's slot refers to. A slot with every tag set holds a bare integer. */
static uintptr_t referent(uintptr_t slot) {
    uintptr_t tags = lt_python.layout.reference_tags, reference = lt_peek(slot);
    return tags && (reference & tags) == tags ? 0 : reference & ~tags;
}

uintptr_t lt_python_frame_of(const void *frame_object) {
    uint16_t offset = lt_python.layout.frame_object_frame;
    return offset ? lt_peek((uintptr_t)frame_object + offset) : (uintptr_t)frame_object;
}

/* From 3.13 the frame of a closed generator keeps pointers to its freed variables, and only empties its stack. */
static bool was_cleared(uintptr_t frame) {
    enum { STACK_TOP = 64 };
    const lt_layout *layout = &lt_python.layout;
    if (layout->version == 0x030d)
        return lt_peek32(frame + STACK_TOP) == 0;
    return layout->version > 0x030d && lt_peek(frame + STACK_TOP) == frame + layout->frame_locals;
}

size_t lt_python_locals(uintptr_t frame, lt_python_local *locals, size_t capacity) {
    const lt_layout *layout = &lt_python.layout;
    if (!layout->version || was_cleared(frame))
        return 0;
    uintptr_t code = referent(frame + layout->frame_code), slot = frame + layout->frame_locals;
    if (!code || lt_peek(code + layout->object_type) != lt_python.code_type)
        return 0;

    const uint16_t name_tuples[] = {layout->code_local_names, layout->code_cell_names, layout->code_free_names};
    size_t stored = 0;
    for (size_t tuple = 0; tuple < LT_COUNT(name_tuples) && name_tuples[tuple]; tuple++) {
        uintptr_t names = lt_peek(code + name_tuples[tuple]);
        size_t count = lt_peek(names + layout->object_size);
        for (size_t index = 0; index < count && stored < capacity; index++, slot += sizeof(void *)) {
            uintptr_t name = lt_peek(names + layout->tuple_items + index * sizeof(void *)), value = referent(slot);
            if (value)
                locals[stored++] = (lt_python_local){(void *)name, (void *)value};
        }
    }
    return stored;
}
