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

struct error *pipeline_select(const struct request *request, struct profile *profile)
{
    profile_init(profile, (unsigned)request->query.splits.count);
    vector_each (path, &request->inputs)
        TRY(input_read(*path, &request->query, profile));
    if (profile->coverage.total.count)
        return NULL;
    struct error *error = explain_no_samples(request, &profile->coverage);
    error->code = ENODATA;
    return error;
}

void pipeline_reshape(const struct request *request, struct profile *profile)
{
    if (request->trim.max_depth)
        reshape_cut_depth(profile, request->trim.max_depth);
}

struct error *pipeline_render(const struct request *request, const struct report *report)
{
    struct screen screen;
    screen_open(&screen, request->format->is_for_people && !request->no_pager);
    request->format->write(report, &screen);
    return screen_close(&screen);
}

struct error *pipeline_show(const struct request *request, const struct view *view, struct profile *profile)
{
    struct request reshaping = *request;
    if (view->trims_depth)
        reshaping.trim.max_depth = 0;
    pipeline_reshape(&reshaping, profile);

    scoped(vector) struct rows rows = {0};
    view->make_rows(profile, &request->trim, &rows);
    if (!rows.count)
        log_line("no row is that heavy; lower --min-percent or --min-count");
    struct profile_view shown = {profile, &request->query, rows};
    scoped(report) struct report report = {0};
    view->describe(&report, &shown);
    return pipeline_render(request, &report);
}

struct error *pipeline_run(const struct request *request, const struct view *view)
{
    scoped(profile) struct profile profile = {0};
    TRY(pipeline_select(request, &profile));
    return pipeline_show(request, view, &profile);
}
