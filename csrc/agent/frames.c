#include "agent/frames.h"

#include "agent/native.h"
#include "agent/text.h"
#include "stacks/python_frames.h"

#define FRAMES_STACK_TOP 64 /* its offset in a frame of 3.11 */

static char agent_prefix[LT_LONGEST_FILE], standard_library[LT_LONGEST_FILE];
static bool frees_linked_frames;

void lt_frames_init(void) {
    const unsigned long *version = lt_python_symbol("Py_Version");
    frees_linked_frames = version && *version >> 8 == 0x030b00;
}

py_object *lt_native_set_places(py_object *module, py_object *arguments) {
    (void)module;
    py_object *agent, *library;
    if (!py.PyArg_ParseTuple(arguments, "UU", &agent, &library))
        return NULL;
    lt_text first = lt_text_in(agent_prefix, LT_LONGEST_FILE), second = lt_text_in(standard_library, LT_LONGEST_FILE);
    lt_text_add_str(&first, agent);
    lt_text_add_str(&second, library);
    return PY_NONE;
}

void lt_set_agent_folder(const char *folder) {
    lt_text prefix = lt_text_in(agent_prefix, LT_LONGEST_FILE);
    lt_text_add(&prefix, "<%s/", folder);
}

lt_author lt_author_of(py_object *file) {
    static const char *const typed_in[] = {"<ipython-input-", "<python-input-", "<stdin", "<cell"};
    LT_TEXT(name, LT_LONGEST_FILE);
    lt_text_add_str(&name, file);
    if (name.chars[0] != '<') {
        bool installed = strstr(name.chars, "/site-packages/") || strstr(name.chars, "/dist-packages/");
        return installed || lt_starts_with(name.chars, standard_library) ? LT_LIBRARYS : LT_USERS;
    }
    for (size_t i = 0; i < LT_COUNT(typed_in); i++)
        if (lt_starts_with(name.chars, typed_in[i]))
            return LT_USERS;
    if (lt_starts_with(name.chars, "<frozen importlib"))
        return LT_IMPORTERS;
    return lt_starts_with(name.chars, agent_prefix) ? LT_AGENTS : LT_LIBRARYS;
}

py_object *lt_native_is_users(py_object *module, py_object *file) {
    (void)module;
    return py.PyLong_FromUnsignedLongLong(lt_author_of(file) == LT_USERS);
}

py_object *lt_code_file(const py_object *code) {
    return PY_FIELD(py_object *, code, lt_python.layout.code_file);
}

py_object *lt_code_name(const py_object *code) {
    return PY_FIELD(py_object *, code, lt_python.layout.code_name);
}

uintptr_t lt_innermost_frame(const void *thread) {
    const lt_layout *layout = &lt_python.layout;
    uintptr_t frame = lt_load((uintptr_t)thread + layout->thread_frame);
    return frame && layout->has_c_frames ? lt_load(frame + layout->c_frame_frame) : frame;
}

py_object *lt_leave_frame(uintptr_t *frame) {
    lt_python_frame left;
    *frame = lt_python_step(*frame, &left);
    return (py_object *)left.code;
}

/* The top of a frame's stack is -1 while it runs, unless it has called a function within the same eval loop. */
bool lt_may_be_returning(uintptr_t frame, uintptr_t callee) {
    return frees_linked_frames && (int32_t)lt_peek32(frame + FRAMES_STACK_TOP) >= 0 &&
           (!callee || lt_peek8(callee + lt_python.layout.frame_is_entry));
}

py_object *lt_frame_code(uintptr_t frame) {
    const lt_layout *layout = &lt_python.layout;
    return (py_object *)(lt_peek(frame + layout->frame_code) & ~(uintptr_t)layout->reference_tags);
}

py_object *lt_frame_globals(uintptr_t frame) {
    unsigned version = lt_python.layout.version;
    return (py_object *)lt_peek(frame + (version < 0x030b ? 48 : version == 0x030b ? 8 : 24));
}

bool lt_is_script(py_object *globals) {
    py_object *name = lt_find_name(globals, "__name__");
    return lt_str_is(name, "__main__") || lt_str_is(name, "__mp_main__");
}
