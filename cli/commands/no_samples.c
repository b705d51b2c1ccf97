#include "cli/commands/no_samples.h"

#include "cli/formats/database.h"
#include "cli/render/coverage_text.h"
#include "schema/model/waits.h"

static struct error *append_stored_window(const struct pipeline *pipeline, struct buffer *out)
{
    struct window stored = pipeline->profile.coverage.imported;
    vector_each (input, &pipeline->inputs) {
        struct window extent = NO_TIME;
        if (input_is_database(input))
            TRY(database_input_extent(input->path, &extent));
        stored = window_join(stored, extent);
    }
    if (stored.since < stored.until)
        describe_window(out, &pipeline->profile.coverage, stored);
    return NULL;
}

static struct error *explain_missing_kind(const struct request *request, const struct coverage *coverage)
{
    const char *other = coverage->other_kind;
    const struct kind *asked = request->query.selection.kind;
    scoped(vector) struct buffer or_else = {0};
    if (asked->recorded_as || asked->is_perf_event)
        buffer_printf(&or_else, ", or use `fprofctl record --%s %s`", kind_option(asked),
                      asked->is_perf_event ? asked->name : asked->recorded_as);
    if (asked->recorded_as && !kind_is_heap(asked))
        buffer_put(&or_else, ", or set `kind` in fprofd.conf");
    return error_new("%s has no samples of --%s %s, but has %s; add --%s %s%s", request->inputs.at[0],
                     kind_option(asked), asked->name, other, coverage->is_other_an_event ? "event" : "kind", other,
                     buffer_text(&or_else));
}

static bool is_key_of_waits(const char *key)
{
    return !strcmp(key, CAUSE_KEY) || !strcmp(key, WAKER_KEY) || !strcmp(key, WAITER_KEY);
}

struct error *explain_no_samples(const struct pipeline *pipeline)
{
    const struct request *request = pipeline->request;
    const struct coverage *coverage = &pipeline->profile.coverage;
    const struct selection *selection = &request->query.selection;
    bool has_window = coverage_has_window(coverage);
    scoped(vector) struct buffer text = {0};
    if (!coverage->has_kind && coverage->other_kind)
        return explain_missing_kind(request, coverage);
    if (coverage->has_kind && kind_is_live(selection->kind) && !selection->conditions.count)
        return error_new("no sampled allocation was live then; see --kind alloc, or change or leave out --until");
    if (coverage->has_kind && kind_is_level(selection->kind))
        return error_new("no selected process has a profile by then; one that is brief or under 1 MiB gets none%s",
                         selection->conditions.count ? ", and `fprofctl ps` lists what can be selected" : "");
    if (selection->conditions.count && (has_window || !(pipeline->common_contents & INPUT_HAS_TIMES))) {
        vector_each (condition, &selection->conditions)
            buffer_printf(&text, " --%s %s", condition->option, condition->argument);
        if (has_window) {
            buffer_put(&text, " from ");
            describe_window(&text, coverage, coverage->window);
        }
        vector_each (condition, &selection->conditions)
            if (condition_is_on_samples(condition) && is_key_of_waits(condition->key.name) &&
                !kind_has_waits(selection->kind))
                return error_new("only waits have the label %s; add --kind offcpu or --kind blocking",
                                 condition->key.name);
        if (selection_reads_sample_labels(selection))
            return error_new("no samples match%s; `fprofctl labels KEY` lists a key's values", buffer_text(&text));
        return error_new("no samples match%s; `fprofctl ps` lists what used the CPU", buffer_text(&text));
    }
    if (request->query.keeps_samples && !request->query.steps && !has_window && input_is_database(pipeline->inputs.at))
        return error_new(
            "no samples with their times are left in that window; `fprofctl status` shows how far back they go");
    if (coverage->lost)
        return error_new("every sample in the window was lost; `fprofctl status` says why");
    TRY(append_stored_window(pipeline, &text));
    if (text.count && (selection->window.since > INT64_MIN || selection->window.until < INT64_MAX))
        return error_new("no samples in that window; the data runs from %s, so widen --since and --until",
                         buffer_text(&text));
    return error_new("%s holds no samples; try again once something has used the CPU", request->inputs.at[0]);
}
