/* Prints one row of csrc/stacks/layouts.inc for the CPython whose headers it is compiled against. */
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>

#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#endif
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#define VALUE(name, value) printf(#name " %zu\n", (size_t)(value))
#define OFFSET(name, type, field) VALUE(name, offsetof(type, field))
#define STATE_MASK(name, field)                                                                                        \
    do {                                                                                                               \
        PyASCIIObject text = {0};                                                                                      \
        unsigned mask;                                                                                                 \
        text.state.field--;                                                                                            \
        memcpy(&mask, &text.state, sizeof mask);                                                                       \
        VALUE(name, mask);                                                                                             \
    } while (0)

static void objects(void) {
    OFFSET(object_type, PyObject, ob_type);
    OFFSET(object_size, PyVarObject, ob_size);
    OFFSET(type_name, PyTypeObject, tp_name);
    OFFSET(type_basic_size, PyTypeObject, tp_basicsize);
    OFFSET(tuple_items, PyTupleObject, ob_item);
    OFFSET(bytes_data, PyBytesObject, ob_sval);
    OFFSET(text_length, PyASCIIObject, length);
    OFFSET(text_hash, PyASCIIObject, hash);
    OFFSET(text_state, PyASCIIObject, state);
    VALUE(text_ascii_data, sizeof(PyASCIIObject));
    VALUE(text_compact_data, sizeof(PyCompactUnicodeObject));
    OFFSET(text_other_data, PyUnicodeObject, data);
    STATE_MASK(text_kind_mask, kind);
    STATE_MASK(text_compact_mask, compact);
    STATE_MASK(text_ascii_mask, ascii);
    OFFSET(code_file, PyCodeObject, co_filename);
    OFFSET(code_name, PyCodeObject, co_name);
    OFFSET(code_first_line, PyCodeObject, co_firstlineno);
}

#if PY_MINOR_VERSION <= 10

static void frames(void) {
    VALUE(code_size, sizeof(PyCodeObject));
    OFFSET(code_local_names, PyCodeObject, co_varnames);
    OFFSET(code_cell_names, PyCodeObject, co_cellvars);
    OFFSET(code_free_names, PyCodeObject, co_freevars);
    OFFSET(thread_frame, PyThreadState, frame);
    OFFSET(frame_size, PyFrameObject, f_lineno);
    OFFSET(frame_code, PyFrameObject, f_code);
    OFFSET(frame_back, PyFrameObject, f_back);
    OFFSET(frame_locals, PyFrameObject, f_localsplus);
    OFFSET(frame_instruction, PyFrameObject, f_lasti);
#if PY_MINOR_VERSION <= 9
    VALUE(instruction_scale, 1);
    OFFSET(code_lines, PyCodeObject, co_lnotab);
    puts("line_format LT_LINES_BY_START");
#else
    VALUE(instruction_scale, sizeof(_Py_CODEUNIT));
    OFFSET(code_lines, PyCodeObject, co_linetable);
    puts("line_format LT_LINES_BY_RANGE");
#endif
}

#else

static void frames(void) {
    OFFSET(code_size, PyCodeObject, co_code_adaptive);
    OFFSET(code_instructions, PyCodeObject, co_code_adaptive);
    OFFSET(code_first_traceable, PyCodeObject, _co_firsttraceable);
    OFFSET(code_local_names, PyCodeObject, co_localsplusnames);
    OFFSET(code_lines, PyCodeObject, co_linetable);
    puts("line_format LT_LINES_BY_LOCATION");
    OFFSET(frame_object_frame, PyFrameObject, f_frame);
    OFFSET(frame_size, _PyInterpreterFrame, localsplus);
    OFFSET(frame_locals, _PyInterpreterFrame, localsplus);
    OFFSET(frame_back, _PyInterpreterFrame, previous);
    OFFSET(frame_owner, _PyInterpreterFrame, owner);
    VALUE(owned_by_generator, FRAME_OWNED_BY_GENERATOR);
#if PY_MINOR_VERSION <= 14
    VALUE(generator_finished, FRAME_COMPLETED);
#else
    VALUE(generator_finished, FRAME_CLEARED);
    VALUE(has_base_frame, offsetof(PyThreadState, base_frame) > 0);
#endif
#if PY_MINOR_VERSION <= 12
    OFFSET(thread_frame, PyThreadState, cframe);
    VALUE(has_c_frames, 1);
    OFFSET(c_frame_frame, _PyCFrame, current_frame);
    OFFSET(frame_code, _PyInterpreterFrame, f_code);
    OFFSET(frame_instruction, _PyInterpreterFrame, prev_instr);
#else
    OFFSET(thread_frame, PyThreadState, current_frame);
    OFFSET(frame_code, _PyInterpreterFrame, f_executable);
    OFFSET(frame_instruction, _PyInterpreterFrame, instr_ptr);
#endif
#if PY_MINOR_VERSION == 11
    OFFSET(frame_is_entry, _PyInterpreterFrame, is_entry);
#elif PY_MINOR_VERSION <= 13
    VALUE(owned_by_eval_loop, FRAME_OWNED_BY_CSTACK);
#else
    VALUE(owned_by_eval_loop, FRAME_OWNED_BY_INTERPRETER);
    VALUE(reference_tags, Py_INT_TAG);
#endif
#if PY_MINOR_VERSION >= 14 && defined(Py_GIL_DISABLED)
    OFFSET(frame_copy, _PyInterpreterFrame, tlbc_index);
    OFFSET(code_copies, PyCodeObject, co_tlbc);
#endif
}

#endif

static void tracing(void) {
#if PY_MINOR_VERSION <= 11
    OFFSET(thread_profiler, PyThreadState, c_profilefunc);
    OFFSET(thread_tracer, PyThreadState, c_tracefunc);
    OFFSET(thread_in_tracer, PyThreadState, tracing);
#if PY_MINOR_VERSION <= 9
    OFFSET(uses_tracing, PyThreadState, use_tracing);
#else
    OFFSET(thread_c_frame, PyThreadState, cframe);
    OFFSET(uses_tracing, __typeof__(*((PyThreadState *)0)->cframe), use_tracing);
#endif
#endif
}

int main(void) {
    printf("version 0x%04x\n", PY_VERSION_HEX >> 16);
#ifdef Py_GIL_DISABLED
    VALUE(free_threaded, 1);
#endif
    objects();
    frames();
    tracing();
    return 0;
}
