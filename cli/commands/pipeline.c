#include "cli/commands/pipeline.h"

#include <inttypes.h>

#include "cli/analysis/reshape.h"
#include "cli/commands/no_samples.h"
#include "cli/formats/input_keys.h"
#include "cli/formats/pprof_read.h"
#include "cli/render/coverage_text.h"

void pipeline_cleanup(struct pipeline *pipeline)
{
    inputs_cleanup(&pipeline->inputs);
    profile_cleanup(&pipeline->profile);
    vector_free(&pipeline->rows);
}

/* Every input must support the selection. Applying it to only some would give a misleading result. */
static struct error *check_selection(const struct request *request, const struct input *input)
{
    const struct kind *kind = request->query.selection.kind;
    if (kind != kinds && !input_is_database(input))
        return error_new("--kind is for databases; for %s, --event picks what is measured", input->path);
    if (kind_is_level(kind) && request->query.keeps_samples)
        return error_new("--kind %s is a snapshot; compare two times with `diff`, or use `timeline --metric rss`",
                         kind->name);
    if (kind_is_live(kind) && (request->query.keeps_samples || request->since))
        return error_new("--kind live is a snapshot, and has no times but that of --until; use --kind alloc");
    if (!(input->contents & INPUT_HAS_TIMES) && request->query.keeps_samples &&
        !(request->query.takes_timeless && input->format == &pprof_input))
        return error_new("%s has no times; use a database, or a view of all its stacks such as `flat`", input->path);
    if (!(input->contents & INPUT_HAS_TIMES) && (request->since || request->until))
        return error_new("%s has no times for its samples; leave out --since and --until", input->path);
    if (input->measure.is_uncounted && request->trim.min_count)
        return error_new("%s has only times, and no counts of samples; use --min-percent in place of --min-count",
                         input->path);
    vector_each (condition, &request->query.selection.conditions) {
        scoped(memory) char *lack = input_lacks_for_condition(input, condition);
        if (lack)
            return error_new("%s has no %s; leave out --%s", input->path, lack, condition->option);
    }
    return NULL;
}

static struct error *check_split(const struct pipeline *pipeline, const struct split *split)
{
    vector_each (input, &pipeline->inputs)
        if (input_can_split(input, split))
            return NULL;
    scoped(memory) char *lack = input_lacks_for_split(pipeline->inputs.at, split);
    return error_new("%s has no %s to split by; %s", pipeline->inputs.at->path, lack,
                     pipeline->request->has_split ? "change --split"
                     : split->key.name            ? "`fprofctl labels` lists its keys"
                                                  : "use a view of its code such as `flat`");
}

/* A split needs only one input that supports it. The samples of the others go in the group `(none)`. */
static struct error *check_groups(const struct pipeline *pipeline)
{
    const struct request *request = pipeline->request;
    const struct query *query = &request->query;
    const char *path = pipeline->inputs.at->path;
    /* A view with neither code nor times is nothing but its groups. */
    if (request->has_split || (!query->grouping && !query->keeps_samples))
        vector_each (split, &query->splits)
            TRY(check_split(pipeline, split));
    if (query->grouping && !strcmp(query->grouping->name, "module") && !(pipeline->any_contents & INPUT_HAS_MODULES))
        log_line("%s has no modules", path);
    if (query->event && !(pipeline->any_contents & INPUT_HAS_EVENTS))
        return error_new("%s has no events to pick from, as perf's and pprof's files do; leave out --event", path);
    return NULL;
}

struct error *pipeline_open(struct pipeline *pipeline)
{
    const struct request *request = pipeline->request;
    pipeline->query = request->query;
    query_prepare(&pipeline->query);
    pipeline->common_contents = ~0U;
    vector_each (path, &request->inputs) {
        TRY(inputs_add(&pipeline->inputs, *path, request->query.event));
        const struct input *input = vector_last(&pipeline->inputs);
        TRY(error_as_no_match(check_selection(request, input)));
        pipeline->common_contents &= input->contents;
        pipeline->any_contents |= input->contents;
        if (input == pipeline->inputs.at)
            pipeline->measure = input->measure;
        TRY(error_wrap(measure_join(&pipeline->measure, &input->measure), "%s", *path));
    }
    return error_as_no_match(check_groups(pipeline));
}

struct error *pipeline_match(struct pipeline *a, struct pipeline *b)
{
    TRY(measure_join(&a->measure, &b->measure));
    b->measure = a->measure;
    a->common_contents = b->common_contents = a->common_contents & b->common_contents;
    return NULL;
}

static void fit_query(struct pipeline *pipeline)
{
    const struct request *request = pipeline->request;
    const struct sample_measure *measure = &pipeline->measure;
    struct query *query = &pipeline->query;
    query->ignores_modules = !(pipeline->common_contents & INPUT_HAS_MODULES);
    query->is_untimed = *measure->unit || !kind_is_timed(query->selection.kind);
    if (!request->has_split && (request->query.grouping || query->keeps_samples))
        vector_each (split, &request->query.splits)
            if (!inputs_can_all_split(&pipeline->inputs, split))
                query->splits.count = 0;
    if (measure_is_cpu(measure) && !measure->is_uncounted)
        return;
    struct kind *kind = &pipeline->kind;
    *kind = *query->selection.kind;
    if (!measure_is_cpu(measure))
        kind->name = kind->weighs = *measure->event ? measure->event : measure->unit;
    if (query->is_untimed) {
        kind->unit = measure->unit;
        kind->weight_unit = strcmp(kind->unit, kind->name) ? kind->unit : "count";
    } else {
        kind->unit = WAIT_UNIT;
        kind->lasts = !measure_is_cpu(measure);
        kind->is_uncounted = measure->is_uncounted;
    }
    query->selection.kind = kind;
}

void pipeline_filter(struct pipeline *pipeline)
{
    if (filters_look_at_code(&pipeline->query.filters))
        reshape_filter(&pipeline->profile, &pipeline->query);
    if (pipeline->query.folds_plumbing)
        reshape_fold_plumbing(&pipeline->profile);
}

struct error *pipeline_find_centre(struct pipeline *pipeline, uint32_t *centre)
{
    uint64_t number = pipeline->query.filters.around_row;
    scoped(vector) struct rows rows = {0};
    if (number)
        view_flat_whole(&pipeline->profile, pipeline->request->has_sort ? pipeline->request->trim.sort : SORT_SELF,
                        &rows);
    if (number > rows.count)
        return error_new("--around '#%" PRIu64 "': `flat` has only %zu rows; give a lower number", number, rows.count);
    *centre = number ? rows.at[number - 1].frame : 0;
    return NULL;
}

void pipeline_rearrange(struct pipeline *pipeline, uint32_t centre)
{
    const struct request *request = pipeline->request;
    const struct filters *filters = &pipeline->query.filters;
    uint64_t around = filters_mask(filters, FILTER_AROUND);
    if (around || filters->around_row)
        reshape_around(&pipeline->profile, &pipeline->query, around, centre);
    if (filters->invert)
        reshape_invert(&pipeline->profile, pipeline->view && pipeline->view->make_rows == view_tree
                                               ? &request->trim
                                               : &(struct trim){.max_depth = request->trim.max_depth});
    /* If code was read only for the filters, it is dropped again. */
    if (pipeline->query.grouping && !request->query.grouping)
        reshape_cut_depth(&pipeline->profile, 0);
    else if (request->trim.max_depth && !(pipeline->view && pipeline->view->trims_depth))
        reshape_cut_depth(&pipeline->profile, request->trim.max_depth);
}

static void take_part(void *context, struct profile *profile)
{
    struct pipeline *pipeline = context;
    pipeline_filter(pipeline);
    pipeline_rearrange(pipeline, 0);
    pipeline->view->add_part(profile, &pipeline->rows);
}

static bool asks_for_threads(const struct query *query)
{
    vector_each (condition, &query->selection.conditions)
        if (condition->subject == ON_TID || condition->subject == ON_COMM)
            return true;
    vector_each (split, &query->splits)
        if (split->has_tid)
            return true;
    return false;
}

/* A query gets the finest data that is left, unless coarse data gives the same answer or will do for an overview. */
static void choose_detail(struct pipeline *pipeline)
{
    struct query *query = &pipeline->query;
    const struct view *view = pipeline->view;
    const struct filters *filters = &query->filters;
    bool is_whole = !filters_look_at_code(filters) && !filters->around_row && !filters->invert;
    if (kind_is_snapshot(query->selection.kind))
        return;
    query->may_be_coarse = !pipeline->request->wants_fine && view && view->may_be_coarse && is_whole &&
                           !query->wants_lines && !asks_for_threads(query) && !query_names_sample_key(query);
    query->uses_summaries = !query->grouping || (view && view->is_flat && is_whole && !query->folds_plumbing &&
                                                 query->grouping == groupings && !pipeline->request->trim.max_depth &&
                                                 !query->ignores_modules && !*pipeline->measure.unit);
    if (view == &flat_view && pipeline->inputs.count == 1 && !query->splits.count && !query->is_untimed)
        query->sum_trim = &pipeline->request->trim;
}

static bool is_coarser_than_asked(const struct query *query, const struct coverage *coverage)
{
    bool lists_processes = false;
    vector_each (split, &query->splits)
        lists_processes |= split->has_pid;
    return coverage->longest_slot && (!query->uses_summaries || lists_processes || asks_for_threads(query));
}

struct error *pipeline_read(struct pipeline *pipeline)
{
    struct query *query = &pipeline->query;
    struct profile *profile = &pipeline->profile;
    fit_query(pipeline);
    profile_init(profile, (unsigned)query->splits.count);
    profile->coverage.is_untimed = query->is_untimed;
    choose_detail(pipeline);
    if (pipeline->view && pipeline->view->add_part && !profile->group_levels && !query->filters.around_row &&
        !kind_is_snapshot(query->selection.kind)) {
        profile->take_part = take_part;
        profile->context = pipeline;
    }
    vector_each (input, &pipeline->inputs)
        TRY(input->format->read(input, query, profile));
    if (kind_is_snapshot(query->selection.kind))
        reshape_drop_empty(profile);
    profile->coverage.is_coarser_than_asked |= is_coarser_than_asked(query, &profile->coverage);
    struct error *error = profile->coverage.selected ? NULL : explain_no_samples(pipeline);
    if (error)
        error->code = ENODATA;
    inputs_cleanup(&pipeline->inputs);
    return error;
}

struct error *pipeline_load(struct pipeline *pipeline)
{
    TRY(pipeline_open(pipeline));
    return pipeline_load_opened(pipeline);
}

struct error *pipeline_load_opened(struct pipeline *pipeline)
{
    TRY(inputs_check_keys(&pipeline->inputs, &pipeline->query));
    pipeline->query.needed_marks = filters_mask(&pipeline->query.filters, FILTER_FOCUS);
    struct error *error = pipeline_read(pipeline);
    mention_untracked(&pipeline->profile.coverage);
    TRY(error);
    TRY(filters_check_matches(&pipeline->query.filters));
    pipeline_filter(pipeline);
    uint32_t centre = 0;
    TRY(pipeline_find_centre(pipeline, &centre));
    pipeline_rearrange(pipeline, centre);
    profile_use_spellings(&pipeline->profile);
    if (pipeline->profile.coverage.total.count)
        return NULL;
    return error_as_no_match(
        pipeline->query.filters.no_native && !pipeline->query.filters.all.count
            ? error_new("every frame is native, so --no-native leaves nothing; `fprofctl doctor` may say why")
            : error_new(NOTHING_LEFT));
}

struct profile_view pipeline_view_rows(const struct pipeline *pipeline, struct rows rows)
{
    const struct request *request = pipeline->request;
    if (!rows.count && pipeline->profile.coverage.total.count)
        log_line(NO_ROW_LEFT);
    return (struct profile_view){&pipeline->profile, &pipeline->query, rows,
                                 !request->has_trim && rows.count && rows.count == request->trim.limit};
}

struct error *pipeline_show(struct pipeline *pipeline, const struct report_options *shown_as)
{
    pipeline->view->make_rows(&pipeline->profile, &pipeline->request->trim, &pipeline->rows);
    struct profile_view shown = pipeline_view_rows(pipeline, pipeline->rows);
    scoped(report) struct report report = {0};
    pipeline->view->describe(&report, &shown);
    return output_render(shown_as, &report);
}

struct error *pipeline_run(const struct request *request, const struct view *view,
                           const struct report_options *shown_as)
{
    scoped(pipeline) struct pipeline pipeline = {.request = request, .view = view};
    TRY(pipeline_load(&pipeline));
    return pipeline_show(&pipeline, shown_as);
}
