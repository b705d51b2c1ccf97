/* CPython: which files are a known version, and what the notes on its code objects say. */
#define ONLY_LAYOUT
#include "bpf/runtimes/python.h"

#include <iconv.h>
#include <sys/param.h>

#include "daemon/binary/elf/frame_entries.h"
#include "daemon/runtimes/runtime.h"

enum {
    IS_PUBLISHED = 0x8000,
    RELEASE_CANDIDATE = 0xc0,
    PUBLISHED_VERSION = 8,
    PUBLISHED_HAS_NO_GIL = 16,
    COLD_JUMPS_MIN = 16,
    LOOP_SIZE_MAX = 1 << 20,
};

/* The offset is the word at this place in _Py_DebugOffsets. */
#define PUBLISHED(place) (IS_PUBLISHED | (place))

/* Each row is the output of tests/system/python_offsets.c. Builds with no GIL have a larger object_size. */
// clang-format off
static const struct python_layout known_layouts[] = {
    {.minor=9, .interpreters=32, .interpreter_next=0, .thread_next=8, .thread_id=176, .interpreter_threads=8,
     .thread_frame=24, .frame_previous=24, .frame_code=32, .frame_instruction=104, .frame_globals=48, .code_file=104,
     .code_first_line=40, .code_name=112, .code_lines=120, .object_size=16, .bytes_data=32, .dict_keys=32,
     .text_state=32, .text_kind_bit=2, .text_ascii_data=48, .text_wide_data=72},
    {.minor=10, .interpreters=32, .interpreter_next=0, .thread_next=8, .thread_id=176, .interpreter_threads=8,
     .thread_frame=24, .frame_previous=24, .frame_code=32, .frame_instruction=96, .frame_globals=48, .code_file=104,
     .code_first_line=40, .code_name=112, .code_lines=120, .object_size=16, .bytes_data=32, .dict_keys=32,
     .text_state=32, .text_kind_bit=2, .text_ascii_data=48, .text_wide_data=72},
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
};
// clang-format on

/* ---- The file ---- */

static u64 word_at(const struct elf_file *file, u64 address)
{
    struct reader bytes = elf_file_bytes_at(file, address);
    return read_u64(&bytes);
}

/* 0 for one that is too old, or that may have been made before its layout was settled. */
static unsigned find_minor_version(const struct elf_file *file)
{
    u64 address = runtime_symbol(file, "Py_Version").st_value, version = word_at(file, address);
    if (address)
        return version >> 24 == 3 && (u8)version >= RELEASE_CANDIDATE ? (u8)(version >> 16) : 0;
    /* Each is new in that version. */
    return runtime_symbol(file, "PyFrame_GetLasti").st_value  ? 0
           : runtime_symbol(file, "PyIter_Send").st_value     ? 10
           : runtime_symbol(file, "PyFrame_GetBack").st_value ? 9
                                                              : 0;
}

static void look_up(const struct elf_file *file, u64 published, u16 *offset)
{
    if (*offset & IS_PUBLISHED)
        *offset = (u16)word_at(file, published + (*offset ^ IS_PUBLISHED));
}

static bool find_layout(const struct elf_file *file, u64 runtime, struct python_layout *out)
{
    unsigned minor = find_minor_version(file);
    if (minor >= 13 && (u8)(word_at(file, runtime + PUBLISHED_VERSION) >> 16) != minor)
        return false;
    unsigned object_size = minor >= 13 && word_at(file, runtime + PUBLISHED_HAS_NO_GIL) ? 32 : 16;
    for (size_t i = 0; i < COUNT_OF(known_layouts); i++)
        if (known_layouts[i].minor == minor && known_layouts[i].object_size == object_size)
            *out = known_layouts[i];
#define LOOK_UP(name) look_up(file, runtime, &out->name);
    PYTHON_OFFSETS(LOOK_UP)
    out->runtime = runtime_distance(file, runtime);
    out->thread_size = MAX(out->thread_id, out->thread_frame) + 8;
    out->frame_size = MAX(out->frame_instruction, out->frame_owner) + 8;
    out->code_size = out->code_lines + 8;
    return out->minor;
}

static void keep_if_it_covers(void *context, const struct fde *fde)
{
    struct fde *wanted = context;
    if (!wanted->end && wanted->start >= fde->start && wanted->start < fde->end)
        *wanted = *fde;
}

static int compare_addresses(const void *left, const void *right)
{
    return COMPARE(*(const u64 *)left, *(const u64 *)right);
}

/* On x86-64, gcc moves a function's cold paths out, with no symbol once it is stripped. Most long jumps go there. */
static struct fde find_cold_part(const struct elf_file *file, GElf_Sym loop)
{
    scoped(vector) struct offsets targets = {0};
    struct reader rest = elf_file_bytes_at(file, loop.st_value), code = read_part(&rest, loop.st_size);
    for (const u8 *start = code.at; file->header.e_machine == EM_X86_64 && reader_left(&code); code.at++) {
        struct reader jump = code;
        if ((read_u16(&jump) & 0xf0ff) != 0x800f)
            continue;
        s32 distance = (s32)read_u32(&jump);
        u64 target = loop.st_value + (u64)(jump.at - start + distance), offset;
        if (target - loop.st_value >= loop.st_size && elf_file_code_offset(file, target, &offset))
            vector_push(&targets, target);
    }
    if (targets.count < COLD_JUMPS_MIN)
        return (struct fde){0};
    vector_sort(&targets, compare_addresses);
    struct fde cold = {.start = targets.at[targets.count / 2]};
    frame_entries_visit(file, keep_if_it_covers, &cold);
    bool has_most = cold.start <= targets.at[targets.count / 4] && cold.end > targets.at[targets.count * 3 / 4];
    return has_most ? cold : (struct fde){0};
}

static bool find_loop(const struct elf_file *file, struct interpreter_loop *out)
{
    GElf_Sym loop = runtime_symbol(file, "_PyEval_EvalFrameDefault");
    u64 start = 0, cold_start = 0;
    if (loop.st_size > LOOP_SIZE_MAX || !elf_file_code_offset(file, loop.st_value, &start))
        return false;
    struct fde cold = find_cold_part(file, loop);
    elf_file_code_offset(file, cold.start, &cold_start);
    *out = (struct interpreter_loop){(u32)start, (u32)loop.st_size, (u32)cold_start, (u32)(cold.end - cold.start)};
    return true;
}

static bool recognise(const struct elf_file *file, struct runtime *out)
{
    struct python_layout layout = {0};
    u64 runtime = runtime_symbol(file, "_PyRuntime").st_value;
    /* A build that traces references has larger objects. */
    if (!runtime || !runtime_symbol(file, "_PyEval_EvalFrameDefault").st_value ||
        !find_layout(file, runtime, &layout) ||
        (layout.minor < 13 && runtime_symbol(file, "_Py_ForgetReference").st_value))
        return false;
    memcpy(out->layout, &layout, sizeof(layout));
    return layout.minor >= 11 || find_loop(file, &out->loop);
}

/* ---- Notes ---- */

static void add_text(struct buffer *out, const struct code_parts *code, enum python_part part)
{
    static iconv_t to_utf8;
    to_utf8 = to_utf8 ? to_utf8 : iconv_open("UTF-8//TRANSLIT", "WCHAR_T");
    uint32_t characters[CODE_TEXT_MAX];
    size_t count = 0, width = code->head->widths[part];
    for (struct reader in = code->at[part]; width && reader_left(&in) && count < CODE_TEXT_MAX;)
        characters[count++] = (uint32_t)read_unsigned(&in, width);
    size_t size = count * sizeof(*characters), room = size;
    iconv(to_utf8, &(char *){(char *)characters}, &size, &(char *){(char *)vector_extend(out, room)}, &room);
    out->count -= room;
}

static void describe(const struct code_parts *code, struct runtime_function *out)
{
    out->origin = ORIGIN_INTERPRETED;
    out->first_line = code->head->number;
    add_text(&out->name, code, PYTHON_NAME);
    add_text(&out->file, code, PYTHON_FILE);
    add_text(&out->namespace_name, code, PYTHON_MODULE);
    buffer_put(&out->module, out->namespace_name.count ? buffer_text(&out->namespace_name) : "[python]");
    /* Since 3.13, a frame of this stands between a class's caller and its real __init__. */
    if (!strcmp(buffer_text(&out->file), "__init__") && !strcmp(buffer_text(&out->name), "__init__"))
        out->name.count = 0;
}

/* Python 3.9's pairs each start a line: they are steps in bytes and in lines. */
static uint32_t line_by_starts(struct reader in, uint32_t line, uint32_t index, bool is_cut)
{
    for (uint32_t address = 0; reader_left(&in); line += (uint32_t)(int8_t)read_u8(&in))
        if ((address += read_u8(&in)) > 2 * index)
            return line;
    return is_cut ? 0 : line;
}

/* Python 3.10's each give a range: its size in bytes, and the step to its line. */
static uint32_t line_by_ranges(struct reader in, uint32_t line, uint32_t index)
{
    for (uint32_t end = 0; reader_left(&in);) {
        end += read_u8(&in);
        int8_t step = (int8_t)read_u8(&in);
        line += step == INT8_MIN ? 0 : (uint32_t)step;
        if (end > 2 * index)
            return step == INT8_MIN ? 0 : line;
    }
    return 0;
}

static uint32_t read_line_step(struct reader *in)
{
    uint32_t value = 0, byte = 64;
    for (unsigned shift = 0; byte & 64 && shift < 32; shift += 6)
        value |= ((byte = read_u8(in)) & 63) << shift;
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* Since 3.11 an entry has columns too. Only its first byte has the top bit, and holds its form and its length. */
static uint32_t line_by_locations(struct reader in, uint32_t line, uint32_t index)
{
    enum {
        SAME_LINE = 10,
        WITH_STEP = 13,
        NO_LINE = 15
    };
    for (uint32_t end = 0; reader_left(&in);) {
        uint8_t byte = read_u8(&in), form = byte >> 3 & 15;
        if (byte < 0x80)
            continue;
        line += form == NO_LINE     ? 0
                : form >= WITH_STEP ? read_line_step(&in)
                : form > SAME_LINE  ? (uint32_t)form - SAME_LINE
                                    : 0U;
        if ((end += (byte & 7U) + 1) > index)
            return form == NO_LINE || in.overrun ? 0 : line;
    }
    return 0;
}

static uint32_t find_line(const struct code_parts *code, uint32_t position)
{
    uint32_t first = code->head->number, minor = code->head->form;
    if (!position)
        return first;
    if (minor == 9)
        return line_by_starts(code->at[PYTHON_LINES], first, position - 1, code->head->is_cut);
    return (minor == 10 ? line_by_ranges : line_by_locations)(code->at[PYTHON_LINES], first, position - 1);
}

const struct runtime_support python_support = {.recognise = recognise, .describe = describe, .find_line = find_line};
