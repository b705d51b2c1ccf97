#include "cli/formats/unread_formats.h"

#include "cli/formats/text_lines.h"
#include "common/buffer.h"
#include "schema/format/file.h"

enum {
    HEAD_SIZE = 4096,
    SIGNATURES_MAX = 3,
    UTF16_CHARACTERS_CHECKED = 4,
};

/* The first bytes of a file. `?` stands for any byte. */
struct signature {
    const char *bytes;
    size_t size;
};

/* clang-format off */
#define STARTS(text) {text, sizeof(text) - 1}
/* clang-format on */
#define PATH "FILE"

struct unread_format {
    const char *name;
    const char *advice; /* PATH stands for the file's path */
    struct signature signatures[SIGNATURES_MAX];
    const char *mark; /* if set, the file's head must have this as well */
};

static const struct unread_format unread_formats[] = {
    {"perf's own format", "convert it with `perf script -F +pid -i " PATH " >perf.txt`",
     .signatures = {STARTS("PERFILE2"), STARTS("2ELIFREP")}},
    {"a Java Flight Recorder (JFR) file",
     "convert it with async-profiler's `jfrconv --cpu -o collapsed " PATH " stacks.txt`",
     .signatures = {STARTS("FLR\0")}},
    {"a gperftools CPU profile", "convert it with `go tool pprof -proto PROGRAM " PATH " >cpu.pb.gz`",
     .signatures = {STARTS("\0\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0"), STARTS("\0\0\0\0\3\0\0\0\0\0\0\0")}},
    {"a profile in the old text format of gperftools and Go",
     "convert it with `go tool pprof -proto PROGRAM " PATH " >profile.pb.gz`",
     .signatures = {STARTS("heap profile: "), STARTS("--- contention:"), STARTS("--- mutex:")}},
    {"Go's list of goroutines", "convert it with `go tool pprof -proto PROGRAM " PATH " >profile.pb.gz`",
     .signatures = {STARTS("goroutine profile: ")}},
    {"a Go execution trace", "convert its waits with `go tool trace -pprof=sync " PATH " >waits.pb.gz`",
     .signatures = {STARTS("go 1.?? trace\0")}},
    {"a jemalloc heap profile", "convert it with `jeprof --collapsed PROGRAM " PATH " >stacks.txt`",
     .signatures = {STARTS("heap_v2/")}},
    {"a heaptrack file", "convert it with `heaptrack_print -f " PATH " -F stacks.txt`",
     .signatures = {STARTS("v 1???? ?\n")}},
    {"bpftrace's output", "convert it with FlameGraph's `stackcollapse-bpftrace.pl " PATH " >stacks.txt`",
     .signatures = {STARTS("Attaching "), STARTS("Attached ")}, .mark = "\n@"},
    {"a .NET trace (nettrace)",
     "view it in speedscope after `dotnet-trace convert --format speedscope " PATH
     "`, or run the program under `fprofctl record`",
     .signatures = {STARTS("Nettrace")}},
    /* A dictionary whose first key is a tuple of three, as Python's `marshal` writes it. */
    {"a cProfile (pstats) file, which has no whole stacks",
     "view it with `python3 -m pstats " PATH "`, or run the program under `fprofctl record`",
     .signatures = {STARTS("\xfb\xa9\3"), STARTS("\xfb)\3"), STARTS("{(\3\0\0\0")}},
    {"a callgrind or cachegrind file, which has no whole stacks", "view it with `callgrind_annotate " PATH "`",
     .signatures = {STARTS("# callgrind format"), STARTS("version: "), STARTS("desc: ")}, .mark = "\nevents: "},
    {"a cachegrind file, which has no stacks", "view it with `cg_annotate " PATH "`", .signatures = {STARTS("cmd: ")},
     .mark = "\nevents: "},
    {"a massif file", "view it with `ms_print " PATH "`", .signatures = {STARTS("desc: ")}, .mark = "\ntime_unit: "},
    {"a gprof file, which has no whole stacks", "view it with `gprof PROGRAM " PATH "`",
     .signatures = {STARTS("gmon\1\0\0\0")}},
    {"a memray capture", "view it with `memray flamegraph " PATH "`", .signatures = {STARTS("memray\0")}},
    {"a V8 log", "view it with `node --prof-process " PATH "`", .signatures = {STARTS("v8-version,")}},
    {"JSON, such as a trace or a .cpuprofile", "view it in speedscope or Perfetto",
     .signatures = {STARTS("{\""), STARTS("[{\""), STARTS("{\n")}},
    {"a picture or a web page, such as a flame graph", "give -i the stacks that it was made from",
     .signatures = {STARTS("<?xml "), STARTS("<!DOCTYPE "), STARTS("<svg ")}},
    {"a program or a core dump", "to profile a program, run `fprofctl record -- PROGRAM`",
     .signatures = {STARTS("\177ELF")}},
    {"compressed with zstd", "unpack it with `zstd -d " PATH "`", .signatures = {STARTS("\x28\xb5\x2f\xfd")}},
    {"compressed with xz", "unpack it with `xz -d " PATH "`", .signatures = {STARTS("\3757zXZ\0")}},
    {"compressed with bzip2", "unpack it with `bzip2 -d " PATH "`", .signatures = {STARTS("BZh?1AY&SY")}},
    {"compressed with lz4", "unpack it with `lz4 -d " PATH "`", .signatures = {STARTS("\x04\x22\x4d\x18")}},
    {"a zip archive", "unpack it with `unzip " PATH "`", .signatures = {STARTS("PK\3\4")}},
    {"UTF-32 text", "convert it with `iconv -f UTF-32 -t UTF-8 " PATH "`",
     .signatures = {STARTS("\xff\xfe\0\0"), STARTS("\0\0\xfe\xff")}},
    {"UTF-16 text", "convert it with `iconv -f UTF-16 -t UTF-8 " PATH "`",
     .signatures = {STARTS("\xff\xfe"), STARTS("\xfe\xff")}},
};

static bool has_signature(struct slice head, struct signature signature)
{
    if (!signature.size || slice_length(head) < signature.size)
        return false;
    for (size_t i = 0; i < signature.size; i++)
        if (signature.bytes[i] != '?' && signature.bytes[i] != head.at[i])
            return false;
    return true;
}

static bool is_of_format(struct slice head, const struct unread_format *format)
{
    for (size_t i = 0; i < SIGNATURES_MAX; i++)
        if (has_signature(head, format->signatures[i]))
            return !format->mark || memmem(head.at, slice_length(head), format->mark, strlen(format->mark));
    return false;
}

static struct error *refuse(const char *name, const char *advice, const char *path)
{
    scoped(vector) struct buffer text = {0};
    for (const char *place; (place = strstr(advice, PATH)); advice = place + strlen(PATH))
        buffer_printf(&text, "%.*s%s", (int)(place - advice), advice, path);
    return error_new("it is %s; %s%s", name, buffer_text(&text), advice);
}

static struct slice head_of(struct reader bytes)
{
    return slice_cut((struct slice){(const char *)bytes.at, (const char *)bytes.end}, HEAD_SIZE);
}

struct error *refuse_unread_format(struct reader bytes, const char *path)
{
    struct slice head = head_of(bytes);
    slice_take_prefix(&head, BYTE_ORDER_MARK);
    for (const struct unread_format *format = unread_formats; format < unread_formats + COUNT_OF(unread_formats);
         format++)
        if (is_of_format(head, format))
            return refuse(format->name, format->advice, path);
    return NULL;
}

/* Whether it starts with characters of two bytes each, of which that at `zero_at` is 0. */
static bool is_unmarked_utf16(struct slice head, size_t zero_at)
{
    for (size_t i = 0; i < UTF16_CHARACTERS_CHECKED; i++, head.at += 2)
        if (slice_length(head) < 2 || head.at[zero_at] || head.at[1 - zero_at] < '\t')
            return false;
    return true;
}

#define READ_AS_DAMAGED "`cp " PATH " " PATH ".damaged-1`, copy any -wal file likewise, and give -i the copy"

struct error *explain_binary_file(struct reader bytes, const char *path)
{
    struct slice head = head_of(bytes);
    if (store_has_application_id(head.at, slice_length(head)))
        return refuse("an fprof database whose header is damaged", "run " READ_AS_DAMAGED, path);
    if (has_signature(head, (struct signature)STARTS("\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0")))
        return refuse("a file that starts with zeros", "if it was an fprof database, run " READ_AS_DAMAGED, path);
    if (is_unmarked_utf16(head, 1))
        return refuse("UTF-16 text", "convert it with `iconv -f UTF-16LE -t UTF-8 " PATH "`", path);
    if (is_unmarked_utf16(head, 0))
        return refuse("UTF-16 text", "convert it with `iconv -f UTF-16BE -t UTF-8 " PATH "`", path);
    const uint8_t *nul = memchr(bytes.at, 0, reader_left(&bytes));
    return error_new("it is not an fprof database, nor pprof, nor text, as byte %td is NUL; give -i one of those",
                     nul - bytes.at + 1);
}
