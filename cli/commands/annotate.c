/* The flat view by line, cut down to one function and set among its source. */
#include "cli/commands/annotate.h"

#include <sys/param.h>

#include "cli/commands/command.h"
#include "cli/commands/output.h"
#include "cli/commands/own_code.h"
#include "cli/commands/source_check.h"
#include "cli/render/listing_report.h"
#include "common/text.h"

enum {
    CONTEXT_LINES = 3,
    FILLED_GAP_MAX = 20, /* so that a function of ordinary length is shown whole */
    SECTIONS_MAX = 200,
};

struct sampled_line {
    const struct profile_frame *frame;
    const struct row *row;
};

/* The lines of one function in one file and module. */
struct section {
    const struct sampled_line *first, *end;
    int64_t heaviest;
};

struct annotation {
    const struct source_options *sources;
    bool is_for_people;
    const char *name;
    const struct profile *profile;
    struct string_pool texts;
    VECTOR(struct sampled_line) sampled;
    VECTOR(struct section) sections;
    struct listing_view view;
    struct buffer text;
};

static void annotation_cleanup(struct annotation *annotation)
{
    vector_free(&annotation->sampled);
    vector_free(&annotation->sections);
    vector_free(&annotation->view.base.rows);
    vector_free(&annotation->view.lines);
    vector_free(&annotation->text);
    string_pool_free(&annotation->texts);
}

static int compare_sections_of(const struct profile_frame *a, const struct profile_frame *b)
{
    int order = strcmp(a->bare_name, b->bare_name);
    order = order ? order : strcmp(a->module, b->module);
    return order ? order : strcmp(a->file, b->file);
}

static int compare_lines(const void *left, const void *right)
{
    const struct sampled_line *a = left, *b = right;
    int order = compare_sections_of(a->frame, b->frame);
    return order ? order : COMPARE(a->frame->line, b->frame->line);
}

static int compare_weights(const void *left, const void *right)
{
    const struct section *a = left, *b = right;
    return a->heaviest != b->heaviest ? COMPARE(b->heaviest, a->heaviest) : COMPARE(a->first, b->first);
}

static bool is_named(const char *function, const char *name, bool ignores_scope)
{
    if (!ignores_scope)
        return !strcmp(function, name);
    return text_ends_with(function, name) && strlen(function) > strlen(name) &&
           strchr(":./", function[strlen(function) - strlen(name) - 1]);
}

static struct error *find_lines(struct annotation *annotation, const struct rows *rows)
{
    const char *name = annotation->name;
    for (int ignores_scope = 0; ignores_scope <= 1 && !annotation->sampled.count; ignores_scope++) {
        vector_each (row, rows) {
            const struct profile_frame *frame = &annotation->profile->frames.at[row->frame];
            if (is_named(frame->bare_name, name, ignores_scope))
                vector_push(&annotation->sampled, {frame, row});
        }
    }
    if (!annotation->sampled.count)
        return error_new("no selected sample is in a function named '%s'; `fprofctl flat` lists the names", name);
    vector_sort(&annotation->sampled, compare_lines);
    const char *found = annotation->sampled.at->frame->bare_name;
    if (strcmp(found, name) != 0)
        log_line("no selected sample is in '%s' itself, so this shows the names that end with it, such as %s", name,
                 found);
    return NULL;
}

static struct error *find_sections(struct annotation *annotation)
{
    vector_each (line, &annotation->sampled) {
        if (line == annotation->sampled.at || compare_sections_of(line[-1].frame, line->frame))
            vector_push(&annotation->sections, {.first = line});
        struct section *section = vector_last(&annotation->sections);
        section->end = line + 1;
        section->heaviest = MAX(section->heaviest, line->row->total.weight);
    }
    if (annotation->sections.count > SECTIONS_MAX)
        return error_new("more than %d functions are named '%s'; give its scope too, or select one program with --comm",
                         SECTIONS_MAX, annotation->name);
    vector_sort(&annotation->sections, compare_weights);
    return NULL;
}

static void add_remark(struct annotation *annotation, const char *text)
{
    if (!annotation->is_for_people)
        return;
    vector_push(&annotation->view.base.rows, {0});
    vector_push(&annotation->view.lines, {.text = text, .is_remark = true});
}

static void add_line(struct annotation *annotation, const struct source_file *source, struct row row, size_t number)
{
    struct listing_line line = {.number = (uint32_t)number};
    if (number && number <= source->lines.count) {
        source_file_append_line(source, number, &annotation->text);
        line.text = string_pool_take(&annotation->texts, &annotation->text);
    }
    vector_push(&annotation->view.base.rows, row);
    vector_push(&annotation->view.lines, line);
}

/* Adds the lines from `first` to just before `end`, as far as the source has them. */
static void add_context(struct annotation *annotation, const struct source_file *source, uint32_t frame, int64_t first,
                        int64_t end)
{
    for (int64_t number = MAX(first, 1); number < end && number <= (int64_t)source->lines.count; number++)
        add_line(annotation, source, (struct row){.frame = frame}, (size_t)number);
}

static void add_lines(struct annotation *annotation, const struct section *section, const struct source_file *source)
{
    uint32_t frame = section->first->row->frame;
    int64_t next = (int64_t)section->first->frame->line - CONTEXT_LINES;
    for (const struct sampled_line *line = section->first; line < section->end; line++) {
        int64_t number = line->frame->line;
        if (number - next > FILLED_GAP_MAX && source->lines.count) {
            add_context(annotation, source, frame, next, next + CONTEXT_LINES);
            add_remark(annotation, "...");
            next = number - CONTEXT_LINES;
        }
        add_context(annotation, source, frame, next, number);
        add_line(annotation, source, *line->row, (size_t)number);
        next = number + 1;
    }
    add_context(annotation, source, frame, next, next + CONTEXT_LINES);
}

/* Forgets the lines of a file that is not what ran. False if they are kept in spite of a doubt. */
static bool check_version(const struct annotation *annotation, const struct profile_frame *frame,
                          struct source_file *source)
{
    enum source_verdict verdict = source_check(source, annotation->profile, frame);
    if (verdict == SOURCE_FITS)
        return true;
    if (verdict == SOURCE_MOVED) {
        log_line("%s is not what ran, as its functions start on other lines; give the right version with --source-dir",
                 source->path);
    } else if (verdict == SOURCE_DIFFERS) {
        log_line("%s is not what was built, by its checksum; give the right version with --source-dir, or select one "
                 "build with --since or --pid",
                 source->path);
    } else if (verdict == SOURCE_MAY_FIT || annotation->sources->ignores_times) {
        log_line("%s is newer than the code that ran, so its lines may have moved", source->path);
        return false;
    } else {
        log_line("%s was written after %s, so it is left out; give the right version with --source-dir, or add "
                 "--newer-source if it is unchanged",
                 source->path, verdict == SOURCE_NEWER_THAN_BUILD ? "the build" : "its program started");
    }
    source->lines.count = 0;
    return true;
}

/* False if it may be another version. */
static bool find_source(const struct annotation *annotation, const struct section *section, struct source_file *source)
{
    const struct source_options *sources = annotation->sources;
    const struct profile_frame *last = section->end[-1].frame;
    scoped(error) struct error *error =
        source_file_find(source, last->file, sources->folders.at, sources->folders.count);
    /* A program can name any file as its source. */
    if (!error && sources->left_out && !source->is_public) {
        *sources->left_out = true;
        log_line("%s is left out, as not everyone may read it; to include it, give its folder with --source-dir",
                 source->path);
        source->lines.count = 0;
    } else if (error)
        log_line("no source: %s; give its folder with --source-dir", error->message);
    else if (last->line > source->lines.count)
        log_line("%s has no line %u, so it is not what was built; give the right version with --source-dir",
                 source->path, last->line);
    if (last->line > source->lines.count)
        source->lines.count = 0;
    return !source->lines.count || check_version(annotation, last, source);
}

static void add_section(struct annotation *annotation, const struct section *section)
{
    const struct profile_frame *frame = section->first->frame;
    scoped(source_file) struct source_file source = {0};
    bool is_doubtful = *frame->file && !find_source(annotation, section, &source);
    if (!*frame->file && annotation->sections.count == 1)
        log_line("%s has no line information; install its debug files and run `fprofctl symbolize`", frame->bare_name);
    if (section != annotation->sections.at)
        add_remark(annotation, "");
    buffer_put(&annotation->text, frame->bare_name);
    if (*frame->module)
        buffer_printf(&annotation->text, " (%s)", frame->module);
    if (*frame->file)
        buffer_printf(&annotation->text, " in %s", source.lines.count ? source.path : frame->file);
    buffer_put(&annotation->text, is_doubtful ? ", which is newer than the code that ran" : "");
    add_remark(annotation, string_pool_take(&annotation->texts, &annotation->text));
    add_lines(annotation, section, &source);
}

struct error *annotate_load(struct pipeline *pipeline, struct request *request, const struct report_options *shown_as)
{
    request->query.grouping = ROW_NAMED(groupings, "line");
    own_code_prepare(request, shown_as);
    request->query.wants_sources = true;
    *pipeline = (struct pipeline){.request = request, .view = &flat_view};
    TRY(pipeline_load(pipeline));
    view_flat_add(&pipeline->profile, &pipeline->rows);
    return NULL;
}

struct error *annotate_show(const struct pipeline *pipeline, const char *function, const struct source_options *sources,
                            const struct report_options *shown_as)
{
    scoped(annotation) struct annotation annotation = {
        .sources = sources,
        .is_for_people = shown_as->format->is_for_people,
        .name = function,
        .profile = &pipeline->profile,
        .view.base = {.profile = &pipeline->profile, .query = &pipeline->query},
    };
    TRY(find_lines(&annotation, &pipeline->rows));
    TRY(find_sections(&annotation));
    vector_each (section, &annotation.sections)
        add_section(&annotation, section);
    scoped(report) struct report report = {0};
    report_listing(&report, &annotation.view);
    return output_render(shown_as, &report);
}

static struct error *run_annotate(struct invocation *invocation, int *status __attribute__((unused)))
{
    scoped(pipeline) struct pipeline pipeline = {0};
    if (!invocation->request.wants_own_code)
        invocation->request.query.unfolded_function = invocation->arguments[0];
    TRY(annotate_load(&pipeline, &invocation->request, &invocation->report));
    return annotate_show(&pipeline, invocation->arguments[0], &invocation->sources, &invocation->report);
}

static struct error *check_annotate(const struct invocation *invocation)
{
    if (!invocation->arguments[0] || !*invocation->arguments[0] || invocation->arguments[1])
        return error_new("annotate takes the name of one function; `fprofctl flat` lists them");
    return NULL;
}

const struct command annotate_command = {
    .name = "annotate",
    .summary = "Show a function's source, with self and total for each line",
    .arguments = "FUNCTION",
    .examples = "  fprofctl annotate parse_header --since 10m --pid 812\n"
                "  fprofctl annotate Parser::next -i app.db --source-dir ~/src/app\n",
    .options = OPTIONS_INPUT | OPTIONS_SELECT | OPTIONS_FILTER | OPTIONS_OWN_CODE | OPTIONS_SOURCE | OPTIONS_REPORT,
    .check = check_annotate,
    .run = run_annotate,
};
