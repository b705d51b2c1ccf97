#include "cli/top/sheet.h"

#include <ctype.h>

#include "cli/commands/command.h"
#include "cli/commands/comparison.h"
#include "cli/commands/flat.h"
#include "cli/commands/own_code.h"
#include "cli/commands/stored_kinds.h"
#include "cli/render/screen.h"
#include "cli/render/tree_reports.h"

enum {
    ROWS_MAX = 1000
};

struct sheet_builder {
    struct sheet *sheet;
    const struct top_question *question;
    struct invocation invocation;
    struct comparison sides;
    struct screen screen;
};

static void sheet_builder_cleanup(struct sheet_builder *builder)
{
    comparison_cleanup(&builder->sides);
    invocation_cleanup(&builder->invocation);
}

void sheet_cleanup(struct sheet *sheet)
{
    vector_each (row, &sheet->rows) {
        free(row->name);
        free(row->selected_as);
    }
    vector_free(&sheet->text);
    vector_free(&sheet->lines);
    vector_free(&sheet->rows);
    vector_free(&sheet->notes);
}

/*
 * Several values of one selector are alternatives, so the group must replace the user's own values to narrow anything.
 */
static void select_group(struct selection *selection, const struct split *split, const char *group)
{
    struct condition chosen = {ON_LABEL, split->key, group, .option = "label", .argument = group};
    if (split_option(split))
        chosen = condition_of_option(split_option(split), group);
    size_t kept = 0;
    vector_each (condition, &selection->conditions)
        if (!conditions_are_alternatives(condition, &chosen))
            selection->conditions.at[kept++] = *condition;
    selection->conditions.count = kept;
    vector_push(&selection->conditions, chosen);
}

static void leave_out_idle_threads(struct selection *selection)
{
    vector_each (condition, &selection->conditions)
        if (condition->key.name && !strcmp(condition->key.name, CAUSE_KEY))
            return;
    vector_push(&selection->conditions, {ON_LABEL, label_key_named(CAUSE_KEY), CAUSE_IDLE, .is_negated = true,
                                         .option = "label", .argument = CAUSE_KEY "!=" CAUSE_IDLE});
}

/* The options are parsed anew, as patterns remember whether they have matched. */
static struct error *make_request(struct sheet_builder *builder, const struct invocation *origin)
{
    const struct top_question *question = builder->question;
    struct request *request = &builder->invocation.request;
    int count = 0;
    while (origin->words[count])
        count++;
    TRY(invocation_parse(&top_command, count, origin->words, &builder->invocation));
    memcpy(request->inputs.at, origin->request.inputs.at, request->inputs.count * sizeof(*request->inputs.at));
    struct query *query = &request->query;
    query->selection.window = question->window;
    if (question->kind) {
        request->unknown_kind = kind_named(question->kind) ? NULL : question->kind;
        query->selection.kind = request->unknown_kind ? kinds : kind_named(question->kind);
        TRY(request_find_kind(request));
    }
    if (kind_has_waits(query->selection.kind) && !question->shows_all_frames)
        leave_out_idle_threads(&query->selection);
    query->filters.no_native = question->hides_native;
    request->wants_all_code = question->shows_all_frames;
    request->wants_own_code = request->wants_own_code && !question->shows_all_frames;
    query->grouping = question->level == LEVEL_GROUPS ? NULL : question->grouping;
    query->filters.invert = question->level == LEVEL_CODE && question->is_tree && question->is_inverted;
    query->splits.count = 0;
    if (question->level == LEVEL_GROUPS)
        vector_push(&query->splits, question->split);
    else if (question->group)
        select_group(&query->selection, &question->split, question->group);
    request->trim.sort = question->sort;
    request->has_split = false;
    return NULL;
}

static char *selected_as(const struct split *split, const struct profile_frame *group)
{
    uint32_t id = split->has_tid ? group->tid : group->pid;
    if (split->has_pid)
        return id ? xasprintf("%u", id) : NULL;
    return strcmp(group->name, NO_VALUE) ? xstrdup(group->name) : NULL;
}

/* Turns spaces that follow punctuation into newlines, so that lines fit the width. It counts bytes as columns. */
static void wrap_at_clauses(char *text, size_t size, size_t width)
{
    char *line = text, *last_break = NULL;
    for (char *at = text; at < text + size; at++) {
        if (*at == '\n') {
            line = at + 1;
            last_break = NULL;
            continue;
        }
        if (*at == ' ' && at > line && strchr(",:;", at[-1]))
            last_break = at;
        if (last_break && (size_t)(at - line) >= width) {
            *last_break = '\n';
            line = take(&last_break) + 1;
        }
    }
}

static void write_sheet(struct sheet_builder *builder, const struct report *report, const struct rows *rows)
{
    const struct profile *profile = &builder->sides.later.profile;
    table_write(report, &builder->screen);
    wrap_at_clauses(buffer_text(&builder->screen.text), report->heading.count, builder->screen.width);
    vector_each (row, rows) {
        const struct profile_frame *frame = &profile->frames.at[row->frame];
        vector_push(&builder->sheet->rows,
                    {row->frame ? frame_key(frame) : 0, xstrdup(frame->name),
                     builder->question->level == LEVEL_GROUPS ? selected_as(&builder->question->split, frame) : NULL});
    }
}

/* `causes`, if set, has an item for each row. */
static void keep_found(struct rows *rows, uint32_t *causes, const struct profile *profile, const char *search)
{
    size_t kept = 0;
    vector_each (row, rows) {
        const struct profile_frame *frame = &profile->frames.at[row->frame];
        if (kept == ROWS_MAX || !(strcasestr(frame->name, search) || strcasestr(frame->module, search)))
            continue;
        if (causes)
            causes[kept] = causes[row - rows->at];
        rows->at[kept++] = *row;
    }
    if (!kept)
        log_line("no row has '%s'", search);
    rows->count = kept;
}

/* In a tree, a search keeps the stacks through the matching frames, as rows without their callers make no sense. */
static struct error *focus_on_text(struct filters *filters, struct string_pool *texts, const char *text)
{
    scoped(vector) struct buffer pattern = {0};
    buffer_put(&pattern, "(?i)");
    pattern_append_quoted(&pattern, text);
    const char *kept = string_pool_copy(texts, buffer_text(&pattern), pattern.count);
    return *text ? filters_add(filters, FILTER_FOCUS, kept) : NULL;
}

static struct error *show_flat(struct sheet_builder *builder)
{
    struct request *request = &builder->invocation.request;
    struct pipeline *pipeline = &builder->sides.later;
    request->trim.limit = *builder->question->search ? 0 : ROWS_MAX;
    flat_prepare(pipeline, request, &builder->invocation.report);
    TRY(pipeline_load(pipeline));
    scoped(flat_report) struct flat_report flat = {0};
    flat_make_rows(pipeline, &flat);
    struct rows *rows = pipeline->view ? &pipeline->rows : &flat.ranking.rows;
    keep_found(rows, flat.ranking.causes.at, &pipeline->profile, builder->question->search);
    request->has_trim = true; /* so that the heading does not offer --limit */
    flat_describe(pipeline, &flat);
    write_sheet(builder, &flat.report, rows);
    return NULL;
}

static struct error *show_rows(struct sheet_builder *builder)
{
    static const struct view groups = {.make_rows = view_stacks, .describe = report_groups, .may_be_coarse = true};
    static const struct view tree = {.make_rows = view_tree, .describe = report_tree, .may_be_coarse = true};
    const struct top_question *question = builder->question;
    if (question->level == LEVEL_CODE && !question->is_tree)
        return show_flat(builder);
    struct request *request = &builder->invocation.request;
    struct pipeline *pipeline = &builder->sides.later;
    *pipeline = (struct pipeline){request, .view = question->level == LEVEL_GROUPS ? &groups : &tree};
    request->trim.limit = *question->search ? 0 : ROWS_MAX;
    if (pipeline->view == &tree) {
        request->trim =
            (struct trim){SORT_TOTAL, ROWS_MAX, request->trim.max_depth, .min_percent = 0.5, .folds_long_chains = true};
        own_code_prepare(request, &builder->invocation.report);
        TRY(focus_on_text(&request->query.filters, &builder->invocation.texts, question->search));
    }
    TRY(pipeline_load(pipeline));
    pipeline->view->make_rows(&pipeline->profile, &request->trim, &pipeline->rows);
    if (pipeline->view != &tree)
        keep_found(&pipeline->rows, NULL, &pipeline->profile, question->search);
    struct profile_view view = {&pipeline->profile, &pipeline->query, pipeline->rows, false};
    scoped(report) struct report report = {0};
    pipeline->view->describe(&report, &view);
    write_sheet(builder, &report, &pipeline->rows);
    return NULL;
}

static struct error *show_calls(struct sheet_builder *builder)
{
    (builder->question->is_tree ? own_code_prepare : own_code_prepare_flat)(&builder->invocation.request,
                                                                            &builder->invocation.report);
    TRY(comparison_load_tree(&builder->sides, &builder->invocation.request, &builder->invocation.base));
    scoped(tree_rows) struct tree_rows rows = {0};
    view_calls(&builder->sides.tree, builder->question->centre, &rows);
    if (!rows.rows.count)
        return error_new("it has no samples in this window");
    keep_found(&rows.rows, NULL, builder->sides.tree.profile, builder->question->search);
    scoped(tree_view) struct tree_view view = {comparison_view(&builder->sides, rows.rows, NULL), .rows = &rows};
    scoped(report) struct report report = {0};
    report_calls(&report, &view);
    write_sheet(builder, &report, &rows.rows);
    return NULL;
}

/* Each group of the profile has one combination of keys. */
static bool has_key(const struct profile *profile, const struct label_key *key)
{
    scoped(vector) struct label_list labels = {0};
    vector_each (stack, &profile->stacks)
        owner_labels_shown(profile_frame_of(profile, stack->node)->owner, key, &labels);
    return labels.count;
}

struct split sheet_next_split(const struct invocation *origin, const struct top_question *question)
{
    struct top_question by_keys = *question;
    by_keys.split = keys_split;
    scoped(sheet_builder) struct sheet_builder builder = {.question = &by_keys};
    struct pipeline *pipeline = &builder.sides.later;
    *pipeline = (struct pipeline){&builder.invocation.request, .view = &(struct view){.may_be_coarse = true}};
    /* The next sheet meets the same trouble, and shows it. */
    log_mute(true);
    struct error *error = make_request(&builder, origin);
    error_free(error ? error : pipeline_load(pipeline));
    log_mute(false);
    bool is_past = false;
    for (size_t i = 0; split_name_at(i); i++) {
        struct split split = split_named(split_name_at(i));
        if (is_past && (split.has_pid || has_key(&pipeline->profile, &split.key)))
            return split;
        is_past |= !strcmp(split.name, question->split.name);
    }
    return process_split;
}

void sheet_make(struct sheet *sheet, const struct invocation *origin, const struct top_question *question,
                unsigned width)
{
    scoped(sheet_builder) struct sheet_builder builder = {sheet, question,
                                                          .screen = {.width = width, .has_colour = true}};
    log_capture(&sheet->notes);
    struct error *error = make_request(&builder, origin);
    error = error ? error : question->level == LEVEL_CALLS ? show_calls(&builder) : show_rows(&builder);
    const struct coverage *coverage = &builder.sides.later.profile.coverage;
    /* The usual advice on --since does not apply inside top. */
    if (error && error->code == ENODATA && (coverage->has_kind || !coverage->other_kind)) {
        error_free(error);
        error = error_new("no samples %sin this window",
                          builder.invocation.request.query.selection.conditions.count ? "match " : "");
    }
    error_report(error);
    log_capture(NULL);
    sheet->covered = coverage_has_window(coverage) ? coverage->window : NO_TIME;
    sheet->text = builder.screen.text;
    for (char *rest = buffer_text(&sheet->text); *rest;)
        vector_push(&sheet->lines, strsep(&rest, "\n"));
}
