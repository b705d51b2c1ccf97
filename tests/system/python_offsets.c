/*
 * Prints an interpreter's offsets, from its own headers, as a row of the table in bpf/runtimes/python_layout.h:
 *     cc -I "$(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')" python_offsets.c && ./a.out
 */
#define Py_BUILD_CORE
#define NDEBUG
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#include <stddef.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#define SHOW(name, value) printf(" .%s = %zu,", #name, (size_t)(value))
#define AT(name, type, field) SHOW(name, offsetof(type, field))
/* Since 3.13 an interpreter publishes most of them, and the row says where. */
#define PUBLISHED(name, field) printf(" .%s = PUBLISHED(%zu),", #name, offsetof(_Py_DebugOffsets, field))

static int kind_bit(void)
{
    PyASCIIObject text = {.state.kind = 1};
    unsigned state;
    memcpy(&state, &text.state, sizeof(state));
    return __builtin_ctz(state);
}

static void show_frames(void)
{
#if PY_MINOR_VERSION >= 13
    PUBLISHED(interpreters, runtime_state.interpreters_head);
    PUBLISHED(interpreter_next, interpreter_state.next);
    PUBLISHED(interpreter_threads, interpreter_state.threads_head);
    PUBLISHED(thread_next, thread_state.next);
    PUBLISHED(thread_id, thread_state.thread_id);
    PUBLISHED(thread_frame, thread_state.current_frame);
    PUBLISHED(frame_previous, interpreter_frame.previous);
    PUBLISHED(frame_code, interpreter_frame.executable);
    PUBLISHED(frame_instruction, interpreter_frame.instr_ptr);
    PUBLISHED(frame_owner, interpreter_frame.owner);
    AT(frame_globals, _PyInterpreterFrame, f_globals);
#else
    AT(interpreters, _PyRuntimeState, interpreters.head);
    AT(interpreter_next, PyInterpreterState, next);
    AT(thread_next, PyThreadState, next);
    AT(thread_id, PyThreadState, thread_id);
#endif
#if PY_MINOR_VERSION < 11
    AT(interpreter_threads, PyInterpreterState, tstate_head);
    AT(thread_frame, PyThreadState, frame);
    AT(frame_previous, PyFrameObject, f_back);
    AT(frame_code, PyFrameObject, f_code);
    AT(frame_instruction, PyFrameObject, f_lasti);
    AT(frame_globals, PyFrameObject, f_globals);
#elif PY_MINOR_VERSION < 13
    AT(interpreter_threads, PyInterpreterState, threads.head);
    AT(thread_frame, PyThreadState, cframe);
    AT(cframe_frame, _PyCFrame, current_frame);
    AT(cframe_previous, _PyCFrame, previous);
    AT(frame_previous, _PyInterpreterFrame, previous);
    AT(frame_code, _PyInterpreterFrame, f_code);
    AT(frame_instruction, _PyInterpreterFrame, prev_instr);
    AT(frame_globals, _PyInterpreterFrame, f_globals);
#endif
#if PY_MINOR_VERSION == 10
    AT(frame_depth, PyFrameObject, f_stackdepth);
    _Static_assert(offsetof(PyFrameObject, f_lineno) == offsetof(PyFrameObject, f_lasti) + 4, "it is read with that");
#elif PY_MINOR_VERSION == 11
    AT(frame_owner, _PyInterpreterFrame, is_entry);
    _Static_assert(offsetof(_PyInterpreterFrame, owner) == offsetof(_PyInterpreterFrame, is_entry) + 1, "likewise");
#elif PY_MINOR_VERSION == 12
    AT(frame_owner, _PyInterpreterFrame, owner);
#endif
}

static void show_code(void)
{
#if PY_MINOR_VERSION >= 13
    PUBLISHED(code_name, code_object.qualname);
    PUBLISHED(code_file, code_object.filename);
    PUBLISHED(code_lines, code_object.linetable);
    PUBLISHED(code_first_line, code_object.firstlineno);
    PUBLISHED(code_instructions, code_object.co_code_adaptive);
#else
    AT(code_file, PyCodeObject, co_filename);
    AT(code_first_line, PyCodeObject, co_firstlineno);
#endif
#if PY_MINOR_VERSION == 9
    AT(code_name, PyCodeObject, co_name);
    AT(code_lines, PyCodeObject, co_lnotab);
#elif PY_MINOR_VERSION == 10
    AT(code_name, PyCodeObject, co_name);
    AT(code_lines, PyCodeObject, co_linetable);
#elif PY_MINOR_VERSION < 13
    AT(code_name, PyCodeObject, co_qualname);
    AT(code_lines, PyCodeObject, co_linetable);
    AT(code_instructions, PyCodeObject, co_code_adaptive);
#elif PY_MINOR_VERSION >= 14 && defined(Py_GIL_DISABLED)
    PUBLISHED(code_copies, code_object.co_tlbc);
    PUBLISHED(frame_copy, interpreter_frame.tlbc_index);
#endif
}

int main(void)
{
    printf("{");
    SHOW(minor, PY_MINOR_VERSION);
    show_frames();
    show_code();
    SHOW(object_size, sizeof(PyObject));
    AT(bytes_data, PyBytesObject, ob_sval);
    AT(dict_keys, PyDictObject, ma_keys);
    AT(text_state, PyASCIIObject, state);
    SHOW(text_kind_bit, kind_bit());
    SHOW(text_ascii_data, sizeof(PyASCIIObject));
    SHOW(text_wide_data, sizeof(PyCompactUnicodeObject));
    puts("},");
    return 0;
}
