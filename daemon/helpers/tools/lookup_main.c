/*
 * fprof-lookup (offsets|addresses FILE | pid PID) [DEBUG-DIR]...: the daemon's half of `fprofctl lookup`.
 * It reads 64-bit positions. For each frame of each, innermost first, it writes these, each ended by a NUL: the
 * position's index, the module, name, instance, linkage name, file and line, and 1 if the frame is inlined or else 0.
 * Positions are answered in any order.
 */
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "common/process.h"
#include "common/text.h"
#include "daemon/capture/vdso.h"
#include "daemon/helpers/tools/debug_sources.h"
#include "schema/model/model.h"

enum {
    OUTPUT_STEP = 64 << 10
};

struct position {
    uint64_t value;
    uint32_t index;
    bool is_answered;
};

struct lookup {
    struct helper worker;
    struct debug_sources sources;
    VECTOR(struct position) positions; /* sorted, since neighbours share what is read for them */
    struct buffer output;
    /* Those that lie in the file at hand. */
    struct position *chosen;
    struct offsets offsets;
    const char *module;
    uint32_t handle;
};

static void lookup_cleanup(struct lookup *lookup)
{
    helper_stop(&lookup->worker);
    debug_sources_cleanup(&lookup->sources);
    vector_free(&lookup->output);
    vector_free(&lookup->positions);
    vector_free(&lookup->offsets);
}

static void put_number(struct buffer *out, uint64_t number)
{
    buffer_decimal(out, number, 1);
    buffer_string(out, "");
}

static void put_frame(struct buffer *out, size_t index, const char *module, const struct source_frame *frame,
                      bool is_inlined)
{
    put_number(out, index);
    const char *texts[] = {module, frame->name, frame->instance, frame->linkage_name, frame->file};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        buffer_string(out, texts[i]);
    put_number(out, frame->line);
    put_number(out, is_inlined);
}

static void flush_output(struct buffer *out)
{
    if (out->count)
        fwrite(out->at, 1, out->count, stdout);
    out->count = 0;
}

static void put_answer(void *context, size_t place, const struct source_frame *frames, size_t count)
{
    struct lookup *lookup = context;
    lookup->chosen[place].is_answered = true;
    for (size_t i = 0; i < count; i++)
        put_frame(&lookup->output, lookup->chosen[place].index, lookup->module, &frames[i], i + 1 < count);
    if (lookup->output.count >= OUTPUT_STEP)
        flush_output(&lookup->output);
}

/* Takes the positions that lie in the range, as offsets in its file. False if there are none. */
static bool choose(struct lookup *lookup, struct code_range range)
{
    lookup->offsets.count = 0;
    vector_each (position, &lookup->positions) {
        if (position->value < range.start || position->value >= range.end)
            continue;
        if (!lookup->offsets.count)
            lookup->chosen = position;
        vector_push(&lookup->offsets, position->value - range.start + range.offset);
    }
    return lookup->offsets.count;
}

static struct error *name_chosen(struct lookup *lookup, int fd, const char *path, enum position_kind kind)
{
    lookup->module = basename(path);
    struct name_request request = {++lookup->handle,
                                   fd,
                                   path,
                                   lookup->offsets.at,
                                   lookup->offsets.count,
                                   {debug_sources_open, .context = &lookup->sources},
                                   kind,
                                   false};
    return error_wrap(worker_name(&lookup->worker, &request, put_answer, lookup), "%s", path);
}

static struct error *look_in_file(struct lookup *lookup, const char *path, enum position_kind kind)
{
    scoped(memory) char *real = realpath(path, NULL);
    scoped(fd) int fd = real ? open(real, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    struct stat file;
    if (fd < 0 || fstat(fd, &file))
        return error_errno("cannot open %s", path);
    lookup->sources.binary_owner = file.st_uid;
    choose(lookup, (struct code_range){.end = UINT64_MAX});
    return name_chosen(lookup, fd, real, kind);
}

static struct error *look_in_mapping(struct lookup *lookup, struct maps_line *line)
{
    struct sighting sighting = {.users = {lookup->sources.pid, lookup->sources.pid, 0},
                                .range = {.start = line->start, .end = line->end, .offset = line->offset},
                                .version.inode = line->inode};
    char *path = line->path;
    if (text_ends_with(path, " (deleted)"))
        *strrchr(path, ' ') = 0;
    bool is_vdso = !strcmp(path, "[vdso]");
    if (!line->is_code || (*path != '/' && !is_vdso) || !choose(lookup, sighting.range))
        return NULL;
    struct opened_file file;
    TRY(is_vdso ? vdso_open(&file) : opener_open_mapped(&lookup->sources.opener, &sighting, path, &file));
    scoped(fd) int fd = file.fd;
    if (fd < 0) {
        log_line("cannot open the process's %s; try as root", path);
        return NULL;
    }
    lookup->sources.binary_owner = file.owner;
    error_report(name_chosen(lookup, fd, path, BY_OFFSET));
    return NULL;
}

static struct error *look_in_process(struct lookup *lookup, const char *pid)
{
    lookup->sources.pid = (uint32_t)strtoul(pid, NULL, 10);
    scoped(memory) char *path = xasprintf("/proc/%u/maps", lookup->sources.pid);
    scoped(file) FILE *maps = fopen(path, "re");
    if (!maps && errno == ENOENT)
        return error_new("no process has PID %s; for one that has gone, give its file and an offset", pid);
    if (!maps)
        return error_new("cannot read %s: %s; try as root", path, strerror(errno));
    scoped(maps_line) struct maps_line line = {0};
    while (maps_line_read(&line, maps))
        TRY(look_in_mapping(lookup, &line));
    return NULL;
}

static int compare_positions(const void *left, const void *right)
{
    const struct position *a = left, *b = right;
    return COMPARE(a->value, b->value);
}

static struct error *run(struct lookup *lookup, const char *mode, const char *target, char **folders)
{
    uint32_t index = 0;
    for (uint64_t value; fread(&value, sizeof(value), 1, stdin);)
        vector_push(&lookup->positions, {value, index++, false});
    vector_sort(&lookup->positions, compare_positions);
    for (; *folders; folders++)
        TRY(debug_sources_add_folder(&lookup->sources, *folders));
    TRY(strcmp(mode, "pid") ? look_in_file(lookup, target, strcmp(mode, "addresses") ? BY_EITHER : BY_ADDRESS)
                            : look_in_process(lookup, target));
    vector_each (position, &lookup->positions)
        if (!position->is_answered)
            put_frame(&lookup->output, position->index, "",
                      &(struct source_frame){UNKNOWN_FUNCTION, "", "", .file = ""}, false);
    flush_output(&lookup->output);
    return fflush(stdout) || ferror(stdout) ? error_errno("cannot pass on the frames") : NULL;
}

int main(int argc, char **argv)
{
    program_invocation_short_name = "fprofctl";
    scoped(lookup) struct lookup lookup = {WORKER, NO_DEBUG_SOURCES, .handle = 0};
    return error_report(argc < 3 ? error_new("this program is run by `fprofctl lookup`")
                                 : run(&lookup, argv[1], argv[2], argv + 3));
}
