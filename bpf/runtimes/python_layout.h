/* Where each version of CPython keeps what its walker reads. */
#pragma once

#include "bpf/core/abi.h"

/* Offsets in the interpreter's structures. tests/system/python_offsets.c says what each is. */
// clang-format off
#define PYTHON_OFFSETS(X) \
    X(interpreters) X(interpreter_next) X(interpreter_threads) X(thread_next) X(thread_id) X(thread_frame) \
    X(cframe_frame) X(cframe_previous) X(frame_previous) X(frame_code) X(frame_globals) X(frame_instruction) \
    X(frame_owner) X(frame_depth) X(frame_copy) X(code_name) X(code_file) X(code_lines) X(code_first_line) \
    X(code_instructions) X(code_copies) X(object_size) X(bytes_data) X(dict_keys) X(text_state) X(text_kind_bit) \
    X(text_ascii_data) X(text_wide_data)
// clang-format on

struct python_layout {
    u64 runtime; /* _PyRuntime, from the walk's base */
    u16 minor;
    u16 thread_size, frame_size, code_size; /* how many bytes of each structure the walker reads */
#define AS_FIELD(name) u16 name;
    PYTHON_OFFSETS(AS_FIELD)
};

/*
 * In a note, `form` is Python's minor version, and `number` is the function's first line. A frame's position is 1 + the
 * index of its instruction.
 */
enum python_part {
    PYTHON_NAME,
    PYTHON_FILE,
    PYTHON_MODULE,
    PYTHON_LINES = CODE_PARTS - 1
};

/* Since 3.13, _PyRuntime starts with a _Py_DebugOffsets. These are places in it. */
enum {
    PUBLISHED_COOKIE = 0,
    PUBLISHED_VERSION = 8,
    PUBLISHED_HAS_NO_GIL = 16,
    IS_PUBLISHED = 0x8000,
};
#define PYTHON_COOKIE 0x7970677562656478UL /* "xdebugpy" */

/* A function that is new in each version, newest first. Later versions than these publish their number. */
#define PYTHON_NEW_SYMBOLS(X)                                                                                          \
    X(13, "Py_GetConstant")                                                                                            \
    X(12, "PyErr_GetRaisedException") X(11, "PyFrame_GetLasti") X(10, "PyIter_Send") X(9, "PyFrame_GetBack")

/* The offset is the word at this place in _Py_DebugOffsets. */
#define PUBLISHED(place) (IS_PUBLISHED | (place))

/* Each row is the output of tests/system/python_offsets.c. Builds with no GIL have a larger object_size. */
// clang-format off
static const struct python_layout python_layouts[] = {
    {.minor=9, .interpreters=32, .interpreter_next=0, .thread_next=8, .thread_id=176, .interpreter_threads=8,
     .thread_frame=24, .frame_previous=24, .frame_code=32, .frame_instruction=104, .frame_globals=48, .code_file=104,
     .code_first_line=40, .code_name=112, .code_lines=120, .object_size=16, .bytes_data=32, .dict_keys=32,
     .text_state=32, .text_kind_bit=2, .text_ascii_data=48, .text_wide_data=72},
    {.minor=10, .interpreters=32, .interpreter_next=0, .thread_next=8, .thread_id=176, .interpreter_threads=8,
     .thread_frame=24, .frame_previous=24, .frame_code=32, .frame_instruction=96, .frame_globals=48, .frame_depth=80,
     .code_file=104, .code_first_line=40, .code_name=112, .code_lines=120, .object_size=16, .bytes_data=32,
     .dict_keys=32, .text_state=32, .text_kind_bit=2, .text_ascii_data=48, .text_wide_data=72},
    {.minor=11, .interpreters=40, .interpreter_next=0, .thread_next=8, .thread_id=152, .interpreter_threads=16,
     .thread_frame=56, .cframe_frame=8, .cframe_previous=16, .frame_previous=48, .frame_code=32,
     .frame_instruction=56, .frame_globals=8, .frame_owner=68, .code_file=112, .code_first_line=72, .code_name=128,
     .code_lines=136, .code_instructions=184, .object_size=16, .bytes_data=32, .dict_keys=32, .text_state=32,
     .text_kind_bit=2, .text_ascii_data=48, .text_wide_data=72},
    {.minor=12, .interpreters=40, .interpreter_next=0, .thread_next=8, .thread_id=136, .interpreter_threads=72,
     .thread_frame=56, .cframe_frame=0, .cframe_previous=8, .frame_previous=8, .frame_code=0, .frame_instruction=56,
     .frame_globals=24, .frame_owner=70, .code_file=112, .code_first_line=68, .code_name=128, .code_lines=136,
     .code_instructions=192, .object_size=16, .bytes_data=32, .dict_keys=32, .text_state=32, .text_kind_bit=2,
     .text_ascii_data=40, .text_wide_data=56},
    {.minor=13, .interpreters=PUBLISHED(40), .interpreter_next=PUBLISHED(64), .interpreter_threads=PUBLISHED(72),
     .thread_next=PUBLISHED(168), .thread_id=PUBLISHED(192), .thread_frame=PUBLISHED(184),
     .frame_previous=PUBLISHED(232), .frame_code=PUBLISHED(240), .frame_instruction=PUBLISHED(248),
     .frame_owner=PUBLISHED(264), .frame_globals=24, .code_name=PUBLISHED(296), .code_file=PUBLISHED(280),
     .code_lines=PUBLISHED(304), .code_first_line=PUBLISHED(312), .code_instructions=PUBLISHED(344), .object_size=16,
     .bytes_data=32, .dict_keys=32, .text_state=32, .text_kind_bit=2, .text_ascii_data=40, .text_wide_data=56},
    {.minor=13, .interpreters=PUBLISHED(40), .interpreter_next=PUBLISHED(64), .interpreter_threads=PUBLISHED(72),
     .thread_next=PUBLISHED(168), .thread_id=PUBLISHED(192), .thread_frame=PUBLISHED(184),
     .frame_previous=PUBLISHED(232), .frame_code=PUBLISHED(240), .frame_instruction=PUBLISHED(248),
     .frame_owner=PUBLISHED(264), .frame_globals=24, .code_name=PUBLISHED(296), .code_file=PUBLISHED(280),
     .code_lines=PUBLISHED(304), .code_first_line=PUBLISHED(312), .code_instructions=PUBLISHED(344), .object_size=32,
     .bytes_data=48, .dict_keys=48, .text_state=48, .text_kind_bit=2, .text_ascii_data=56, .text_wide_data=72},
    {.minor=14, .interpreters=PUBLISHED(40), .interpreter_next=PUBLISHED(64), .interpreter_threads=PUBLISHED(72),
     .thread_next=PUBLISHED(192), .thread_id=PUBLISHED(216), .thread_frame=PUBLISHED(208),
     .frame_previous=PUBLISHED(256), .frame_code=PUBLISHED(264), .frame_instruction=PUBLISHED(272),
     .frame_owner=PUBLISHED(288), .frame_globals=24, .code_name=PUBLISHED(336), .code_file=PUBLISHED(320),
     .code_lines=PUBLISHED(344), .code_first_line=PUBLISHED(352), .code_instructions=PUBLISHED(384), .object_size=16,
     .bytes_data=32, .dict_keys=32, .text_state=32, .text_kind_bit=2, .text_ascii_data=40, .text_wide_data=56},
    {.minor=14, .interpreters=PUBLISHED(40), .interpreter_next=PUBLISHED(64), .interpreter_threads=PUBLISHED(72),
     .thread_next=PUBLISHED(192), .thread_id=PUBLISHED(216), .thread_frame=PUBLISHED(208),
     .frame_previous=PUBLISHED(256), .frame_code=PUBLISHED(264), .frame_instruction=PUBLISHED(272),
     .frame_owner=PUBLISHED(288), .frame_globals=24, .code_name=PUBLISHED(336), .code_file=PUBLISHED(320),
     .code_lines=PUBLISHED(344), .code_first_line=PUBLISHED(352), .code_instructions=PUBLISHED(384),
     .code_copies=PUBLISHED(392), .frame_copy=PUBLISHED(304), .object_size=32, .bytes_data=48, .dict_keys=48,
     .text_state=48, .text_kind_bit=8, .text_ascii_data=56, .text_wide_data=72},
    {.minor=15, .interpreters=PUBLISHED(40), .interpreter_next=PUBLISHED(64), .interpreter_threads=PUBLISHED(72),
     .thread_next=PUBLISHED(192), .thread_id=PUBLISHED(240), .thread_frame=PUBLISHED(208),
     .frame_previous=PUBLISHED(320), .frame_code=PUBLISHED(328), .frame_instruction=PUBLISHED(336),
     .frame_owner=PUBLISHED(352), .frame_globals=24, .code_name=PUBLISHED(400), .code_file=PUBLISHED(384),
     .code_lines=PUBLISHED(408), .code_first_line=PUBLISHED(416), .code_instructions=PUBLISHED(448), .object_size=16,
     .bytes_data=32, .dict_keys=32, .text_state=32, .text_kind_bit=2, .text_ascii_data=40, .text_wide_data=56},
    {.minor=15, .interpreters=PUBLISHED(40), .interpreter_next=PUBLISHED(64), .interpreter_threads=PUBLISHED(72),
     .thread_next=PUBLISHED(192), .thread_id=PUBLISHED(240), .thread_frame=PUBLISHED(208),
     .frame_previous=PUBLISHED(320), .frame_code=PUBLISHED(328), .frame_instruction=PUBLISHED(336),
     .frame_owner=PUBLISHED(352), .frame_globals=24, .code_name=PUBLISHED(400), .code_file=PUBLISHED(384),
     .code_lines=PUBLISHED(408), .code_first_line=PUBLISHED(416), .code_instructions=PUBLISHED(448),
     .code_copies=PUBLISHED(456), .frame_copy=PUBLISHED(368), .object_size=32, .bytes_data=48, .dict_keys=48,
     .text_state=48, .text_kind_bit=8, .text_ascii_data=56, .text_wide_data=72},
};
// clang-format on

enum {
    PYTHON_LAYOUT_COUNT = sizeof(python_layouts) / sizeof(*python_layouts)
};

/* 0 for a build that may have been made before its version's layout was settled. */
static inline u64 python_minor_version(u64 version)
{
    enum {
        RELEASE_CANDIDATE = 0xc0
    };
    return version >> 24 == 3 && (u8)version >= RELEASE_CANDIDATE ? (u8)(version >> 16) : 0;
}

static inline int is_python_layout_of(const struct python_layout *layout, u64 minor, u64 has_no_gil)
{
    return layout->minor == minor && layout->object_size == (has_no_gil ? 32 : 16);
}

/* Call it once the published offsets have been looked up. */
static inline void measure_python_layout(struct python_layout *layout)
{
    layout->thread_size = (layout->thread_id > layout->thread_frame ? layout->thread_id : layout->thread_frame) + 8;
    layout->frame_size =
        (layout->frame_instruction > layout->frame_owner ? layout->frame_instruction : layout->frame_owner) + 8;
    layout->code_size = layout->code_lines + 8;
}
