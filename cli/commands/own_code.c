#include "cli/commands/own_code.h"

#include <sys/param.h>

#include "cli/commands/pipeline.h"
#include "cli/formats/database.h"
#include "cli/render/screen.h"

enum {
    FOLDED_SAMPLES_MAX = 250000
};

struct error *own_code_check(const struct request *request)
{
    return request->wants_own_code && request->wants_all_code
               ? error_new("--own-code and --no-own-code are opposites; leave one out")
               : NULL;
}

bool own_code_is_wanted(const struct request *request, const struct report_options *shown_as)
{
    return request->wants_own_code ||
           (!request->wants_all_code && shown_as->format->is_for_terminal && screen_is_terminal());
}

void own_code_prepare(struct request *request, const struct report_options *shown_as)
{
    /* A module or a file is not plumbing, even if its functions are. */
    request->query.folds_plumbing = own_code_is_wanted(request, shown_as) && !request->query.grouping->spans_modules;
}

static bool has_fine_data(const char *path, struct window window)
{
    struct window extent = NO_TIME;
    int64_t kept_from[TIER_COUNT] = {0};
    error_free(database_input_survey(path, &extent, kept_from));
    return MAX(window.since, extent.since) >= kept_from[TIER_FINE];
}

/* It reads no code, and so takes about as long as `ps`. The view itself meets any trouble again, and reports it. */
static bool are_stacks_cheap(const struct request *request)
{
    vector_each (path, &request->inputs)
        if (!has_fine_data(*path, request->query.selection.window))
            return false;
    struct request bare = {request->inputs, .now = request->now, .query.selection = request->query.selection};
    scoped(pipeline) struct pipeline pipeline = {.request = &bare, .view = &(struct view){.may_be_coarse = true}};
    error_free(pipeline_load(&pipeline));
    return pipeline.profile.coverage.selected <= FOLDED_SAMPLES_MAX;
}

/* A heap is recorded for a short while, and counts its allocations and not its samples. */
static bool would_read_summaries(const struct request *request)
{
    const struct query *query = &request->query;
    return paths_are_databases(&request->inputs) && !request->wants_fine && query->grouping == groupings &&
           !filters_look_at_code(&query->filters) && !kind_is_snapshot(query->selection.kind) &&
           !kind_is_heap(query->selection.kind);
}

void own_code_prepare_flat(struct request *request, const struct report_options *shown_as)
{
    own_code_prepare(request, shown_as);
    struct query *query = &request->query;
    if (!query->folds_plumbing || !would_read_summaries(request))
        return;
    log_mute(true);
    request->wants_fine = are_stacks_cheap(request);
    log_mute(false);
    if (request->wants_fine)
        return;
    query->folds_plumbing = false;
    if (request->wants_own_code)
        log_line("this table has all frames, as the window is large or old; narrow it, or add --fine");
}
