#include "cli/commands/pipeline.h"

#include <sys/param.h>

#include "cli/analysis/reshape.h"
#include "cli/render/screen.h"
#include "common/time_text.h"

static struct error *append_stored_window(const struct request *request, struct buffer *out)
{
    struct window stored = {INT64_MAX, INT64_MIN};
    vector_each (path, &request->inputs) {
        struct window extent;
        TRY(input_extent(*path, &extent));
        stored = (struct window){MIN(stored.since, extent.since), MAX(stored.until, extent.until)};
    }
    if (stored.since < stored.until)
        time_append_window(out, stored.since, stored.until);
    return NULL;
}

static struct error *explain_no_samples(const struct request *request, const struct coverage *coverage)
{
    const struct selection *selection = &request->query.selection;
    scoped(vector) struct buffer text = {0};
    if (selection->conditions.count && coverage->window.since < coverage->window.until) {
        vector_each (condition, &selection->conditions)
            buffer_printf(&text, " --%s %s", condition->selector->name, condition->text);
        buffer_put(&text, " from ");
        time_append_window(&text, coverage->window.since, coverage->window.until);
        return error_new("no samples match%s; `fprofctl ps` lists what used the CPU", buffer_text(&text));
    }
    if (coverage->lost)
        return error_new("every sample in the window was lost; `fprofctl status` says why");
    TRY(append_stored_window(request, &text));
    if (text.count && (request->since || request->until))
        return error_new("no samples in that window; the data runs from %s, so widen --since and --until",
                         buffer_text(&text));
    return error_new("%s holds no samples; try again once something has used the CPU", request->inputs.at[0]);
}

void pipeline_cleanup(struct pipeline *pipeline)
{
    profile_cleanup(&pipeline->profile);
    vector_free(&pipeline->rows);
}

static void reshape(struct pipeline *pipeline)
{
    uint64_t max_depth = pipeline->request->trim.max_depth;
    if (max_depth && !(pipeline->view && pipeline->view->trims_depth))
        reshape_cut_depth(&pipeline->profile, max_depth);
}

static void take_part(void *context, struct profile *profile)
{
    struct pipeline *pipeline = context;
    reshape(pipeline);
    pipeline->view->add_part(profile, &pipeline->rows);
}

struct error *pipeline_load(struct pipeline *pipeline)
{
    const struct request *request = pipeline->request;
    struct profile *profile = &pipeline->profile;
    profile_init(profile, (unsigned)request->query.splits.count);
    if (pipeline->view && pipeline->view->add_part && !profile->group_levels) {
        profile->take_part = take_part;
        profile->context = pipeline;
    }
    vector_each (path, &request->inputs)
        TRY(input_read(*path, &request->query, profile));
    if (!profile->coverage.total.count) {
        struct error *error = explain_no_samples(request, &profile->coverage);
        error->code = ENODATA;
        return error;
    }
    reshape(pipeline);
    return NULL;
}

struct error *pipeline_render(const struct request *request, const struct report *report)
{
    struct screen screen;
    screen_open(&screen, request->format->is_for_people && !request->no_pager);
    request->format->write(report, &screen);
    return screen_close(&screen);
}

struct error *pipeline_show(struct pipeline *pipeline)
{
    const struct request *request = pipeline->request;
    pipeline->view->make_rows(&pipeline->profile, &request->trim, &pipeline->rows);
    if (!pipeline->rows.count)
        log_line("no row is that heavy; lower --min-percent or --min-count");
    struct profile_view shown = {&pipeline->profile, &request->query, pipeline->rows};
    scoped(report) struct report report = {0};
    pipeline->view->describe(&report, &shown);
    return pipeline_render(request, &report);
}

struct error *pipeline_run(const struct request *request, const struct view *view)
{
    scoped(pipeline) struct pipeline pipeline = {.request = request, .view = view};
    TRY(pipeline_load(&pipeline));
    return pipeline_show(&pipeline);
}
