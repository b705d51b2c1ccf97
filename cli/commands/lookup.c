#include <ctype.h>
#include <inttypes.h>

#include "cli/commands/command.h"
#include "cli/commands/daemon_program.h"
#include "cli/commands/output.h"
#include "common/reader.h"
#include "common/string_pool.h"

enum {
    POSITIONS_MAX = 10000000
};

/* The fields in the order in which fprof-lookup writes them. Those after FIELD_COUNT are derived. */
enum field {
    INDEX,
    MODULE,
    NAME,
    INSTANCE,
    LINKAGE_NAME,
    SOURCE,
    LINE,
    INLINED,
    FIELD_COUNT,
    POSITION,
    DESCRIPTION
};

struct lookup_options {
    uint64_t pid;
    bool takes_addresses;
};

struct found_frame {
    const char *fields[FIELD_COUNT];
    size_t index;
    const char *position;
};

struct lookup {
    struct buffer positions, scratch;
    struct program_output answer;
    struct string_pool texts;
    VECTOR(struct found_frame) frames;
};

static void lookup_cleanup(struct lookup *lookup)
{
    vector_free(&lookup->positions);
    program_output_cleanup(&lookup->answer);
    vector_free(&lookup->scratch);
    string_pool_free(&lookup->texts);
    vector_free(&lookup->frames);
}

/* A frame's name, `libfoo.so+0x1a40`, may be pasted whole. */
static struct error *add_position(struct buffer *positions, const char *word)
{
    const char *number = strrchr(word, '+') ? strrchr(word, '+') + 1 : word;
    char *end = NULL;
    errno = 0;
    uint64_t position = strtoull(number, &end, 16);
    if (!isxdigit((unsigned char)*number) || *end || errno)
        return error_new("'%s' is not an address; write it in hexadecimal, as 0x1a40", word);
    if (positions->count / sizeof(position) == POSITIONS_MAX)
        return error_new("more than %d addresses; look them up in parts", POSITIONS_MAX);
    buffer_append(positions, &position, sizeof(position));
    return NULL;
}

static struct error *read_positions(char **words, struct buffer *positions)
{
    for (char **word = words; *word; word++)
        TRY(add_position(positions, *word));
    for (char word[512]; !*words && scanf("%511s", word) == 1;)
        TRY(add_position(positions, word + (strncmp(word, "\xef\xbb\xbf", 3) ? 0 : 3)));
    return positions->count ? NULL : error_new("no addresses; give them as arguments or on standard input");
}

static void describe(struct buffer *out, const char *const *fields)
{
    buffer_put(out, *fields[INSTANCE] ? fields[INSTANCE] : fields[NAME]);
    const char *place[] = {" at ", fields[SOURCE], ":", fields[LINE]};
    for (size_t i = 0; i < COUNT_OF(place) && *fields[SOURCE]; i++)
        buffer_put(out, place[i]);
    if (*fields[INLINED] == '1')
        buffer_put(out, " [inlined]");
}

static struct cell read_field(const void *context, size_t row, unsigned field)
{
    struct lookup *lookup = (struct lookup *)context;
    const char *const *fields = lookup->frames.at[row].fields;
    if (field < FIELD_COUNT)
        return (struct cell){fields[field],
                             .number = field == INDEX || field >= LINE ? strtol(fields[field], NULL, 10) : 0};
    if (field == POSITION)
        return (struct cell){.text = lookup->frames.at[row].position};
    lookup->scratch.count = 0;
    describe(&lookup->scratch, fields);
    return (struct cell){.text = buffer_text(&lookup->scratch)};
}

static const char *spell_position(struct lookup *lookup, size_t index)
{
    struct reader in = reader_from(reader_of(lookup->positions.at, lookup->positions.count), index * sizeof(uint64_t));
    char text[sizeof("0x") + 2 * sizeof(uint64_t)];
    return string_pool_copy(&lookup->texts, text, (size_t)snprintf(text, sizeof(text), "0x%" PRIx64, read_u64(&in)));
}

/* The frames of one position stay in the order in which they arrived. */
static int compare_frames(const void *left, const void *right)
{
    const struct found_frame *a = left, *b = right;
    return a->index != b->index ? COMPARE(a->index, b->index) : COMPARE(a->fields[INDEX], b->fields[INDEX]);
}

static struct error *show_frames(const struct report_options *shown_as, struct lookup *lookup)
{
    for (struct reader in = reader_of(lookup->answer.text, lookup->answer.size); reader_left(&in);) {
        struct found_frame *frame = vector_extend(&lookup->frames, 1);
        for (int field = 0; field < FIELD_COUNT; field++)
            frame->fields[field] = read_string(&in);
        frame->index = strtoul(frame->fields[INDEX], NULL, 10);
        frame->position = frame != lookup->frames.at && frame[-1].index == frame->index
                              ? frame[-1].position
                              : spell_position(lookup, frame->index);
    }
    vector_sort(&lookup->frames, compare_frames);
    scoped(report) struct report report = {
        .rows_key = "rows", .row_count = lookup->frames.count, .context = lookup, .keeps_long_lines = true};
    ADD_COLUMNS(&report, {NULL, "index", CELL_ID, INDEX, read_field},
                {"ADDRESS", "address", CELL_TEXT, POSITION, read_field},
                {"MODULE", "module", CELL_TEXT, MODULE, read_field}, {NULL, "name", CELL_TEXT, NAME, read_field},
                {NULL, "instance", CELL_TEXT, INSTANCE, read_field},
                {NULL, "linkage_name", CELL_TEXT, LINKAGE_NAME, read_field},
                {NULL, "file", CELL_TEXT, SOURCE, read_field}, {NULL, "line", CELL_ID, LINE, read_field},
                {NULL, "inlined", CELL_ID, INLINED, read_field}, {"FRAME", NULL, CELL_TEXT, DESCRIPTION, read_field});
    return output_render(shown_as, &report);
}

static struct error *run_lookup(struct invocation *invocation, int *status)
{
    const struct lookup_options *options = invocation->own;
    scoped(lookup) struct lookup lookup = {0};
    TRY(read_positions(invocation->arguments + !options->pid, &lookup.positions));
    scoped(memory) char *pid = xasprintf("%" PRIu64, options->pid);
    struct program_call call = {"fprof-lookup", .input = &lookup.positions, .output = &lookup.answer};
    vector_push(&call.arguments, options->pid ? "pid" : options->takes_addresses ? "addresses" : "offsets");
    vector_push(&call.arguments, options->pid ? pid : invocation->arguments[0]);
    vector_each (folder, &invocation->debug_folders)
        vector_push(&call.arguments, *folder);
    TRY(program_call_run(&call));
    *status = call.status;
    return call.status ? NULL : show_frames(&invocation->report, &lookup);
}

static struct error *check_lookup(const struct invocation *invocation)
{
    const struct lookup_options *options = invocation->own;
    if (!options->pid && !*invocation->arguments)
        return error_new(
            "lookup needs a binary or a process; write `lookup FILE OFFSET...` or `lookup --pid PID ADDRESS...`");
    if (options->pid && options->takes_addresses)
        return error_new("--addresses goes with a FILE; with --pid they are the process's own, so leave it out");
    for (char **word = invocation->arguments + 1; !options->pid && *word; word++) {
        scoped(memory) char *real = realpath(invocation->arguments[0], NULL);
        size_t length = strrchr(*word, '+') ? (size_t)(strrchr(*word, '+') - *word) : 0;
        if (length && real && strncmp(*word, basename(real), length) != 0 &&
            strncmp(*word, basename(invocation->arguments[0]), length) != 0)
            return error_new("%s is not in %s; give the file that it names, or the offset alone", *word,
                             invocation->arguments[0]);
    }
    scoped(vector) struct buffer positions = {0};
    char **words = invocation->arguments + !options->pid;
    return *words ? read_positions(words, &positions) : NULL;
}

static const struct command_option lookup_option_rows[] = {
    {OWN, 0, "pid", "PID", "take addresses in this process, and no FILE", OPTION_POSITIVE(struct lookup_options, pid)},
    {OWN, 0, "addresses", NULL, "take addresses as linked, like addr2line, not offsets",
     OPTION_SWITCH(struct lookup_options, takes_addresses)},
    {0},
};

const struct command lookup_command = {
    .name = "lookup",
    .summary = "Name the frames at an address, innermost first",
    .arguments = "[FILE] [OFFSET]...",
    .examples = "  fprofctl lookup /usr/lib/libfoo.so 0x1a40 0x2b10\n"
                "  fprofctl lookup --pid 812 0x7f3a1c2b4a40\n"
                "  fprofctl lookup ./app --addresses --format csv <addresses.txt\n",
    .options = OPTIONS_DEBUG_FILES | OPTIONS_REPORT,
    .own = {OWN_OPTIONS(lookup_option_rows, struct lookup_options, 0)},
    .check = check_lookup,
    .run = run_lookup,
};
