#include "cli/commands/comparison.h"

#include "cli/formats/input_keys.h"
#include "common/time_text.h"

static struct error *base_window(const struct request *request, const struct base_options *options,
                                 struct window *window)
{
    *window = request->query.selection.window;
    if (options->ago) {
        int64_t until = request->until ? window->until : request->now;
        *window = (struct window){window->since - options->ago, until - options->ago};
        return NULL;
    }
    if (options->inputs.count || options->since || options->until)
        *window = ALL_TIME;
    TRY(error_wrap(time_parse_window(options->since, options->until, request->now, &window->since, &window->until),
                   "the base"));
    /* In one database, the base stops where the later window starts. */
    if (options->since && !options->until && !options->inputs.count &&
        request->query.selection.window.since > window->since)
        window->until = request->query.selection.window.since;
    return NULL;
}

bool is_comparison(const struct base_options *options)
{
    return options->inputs.count || options->since || options->until || options->pid || options->ago;
}

struct error *comparison_check(const struct request *request, const struct base_options *options)
{
    if (options->ago && (!request->since || options->since || options->until))
        return error_new("--ago moves the window of --since; give that, and no --base-since or --base-until");
    if (options->since && !options->until && !request->since && !options->inputs.count && !options->pid)
        return error_new("the two windows would overlap; give --since, or --base-until");
    if (options->normalizes && options->is_absolute)
        return error_new("--normalize and --absolute are different measures; give one");
    return base_window(request, options, &(struct window){0});
}

/* Makes the request for the base. It owns its conditions, and borrows all else from `request`. */
static struct error *make_base(const struct request *request, const struct base_options *options, struct request *base)
{
    *base = *request;
    struct selection *selection = &base->query.selection;
    memset(&selection->conditions, 0, sizeof(selection->conditions));
    vector_each (condition, &request->query.selection.conditions)
        if (!options->pid || condition->subject != ON_PID)
            vector_push(&selection->conditions, *condition);
    if (options->pid)
        vector_push(&selection->conditions, condition_of_option("pid", options->pid));
    if (options->inputs.count) {
        base->inputs = options->inputs;
        base->since = options->ago ? request->since : options->since;
        base->until = options->until;
    }
    base->since = options->since ? options->since : base->since;
    base->until = options->until ? options->until : base->until;
    return base_window(request, options, &selection->window);
}

void comparison_cleanup(struct comparison *sides)
{
    call_tree_cleanup(&sides->tree);
    diff_cleanup(&sides->diff);
    pipeline_cleanup(&sides->base);
    pipeline_cleanup(&sides->later);
    vector_free(&sides->base_request.query.selection.conditions);
}

/* Whether fprofd ran, but the selected programs used no CPU. That is a fair thing to compare with. */
static bool was_idle(const struct error *error, struct pipeline *side)
{
    return error->code == ENODATA && profile_duration(&side->profile) > 0;
}

static struct error *load_both(struct pipeline *base, struct pipeline *later)
{
    TRY(error_wrap(pipeline_open(base), "the base"));
    TRY(pipeline_open(later));
    TRY(error_wrap(pipeline_match(base, later), "%s", later->inputs.at->path));
    /* A key may well be new on one side. */
    scoped(error) struct error *no_key = inputs_check_keys(&later->inputs, &later->query);
    scoped(error) struct error *no_base_key = no_key ? inputs_check_keys(&base->inputs, &base->query) : NULL;
    if (no_base_key)
        return take(&no_key);
    scoped(error) struct error *no_base = error_wrap(pipeline_read(base), "the base");
    scoped(error) struct error *no_later = pipeline_read(later);
    if (no_later && (no_base || !was_idle(no_later, later)))
        return take(&no_later);
    if (no_base && !was_idle(no_base, base))
        return take(&no_base);
    TRY(filters_check_matches(&later->query.filters));
    pipeline_filter(base);
    pipeline_filter(later);
    uint32_t centre = 0;
    TRY(pipeline_find_centre(later, &centre));
    pipeline_rearrange(base, centre ? profile_frame_id(&base->profile, later->profile.frames.at[centre]) : 0);
    pipeline_rearrange(later, centre);
    return base->profile.coverage.total.count || later->profile.coverage.total.count ? NULL : error_new(NOTHING_LEFT);
}

static struct error *load_and_join(struct comparison *sides, struct request *request,
                                   const struct base_options *options)
{
    request->query.spans_versions = true;
    request->query.spans_builds = options->inputs.count;
    struct window window;
    TRY(base_window(request, options, &window));
    /* In one database, the later window starts by default where the base ends. */
    if (options->until && !request->since && !options->inputs.count && !options->pid &&
        !kind_is_snapshot(request->query.selection.kind) && window.until < request->query.selection.window.until)
        request->query.selection.window.since = window.until;
    TRY(make_base(request, options, &sides->base_request));
    struct pipeline *base = &sides->base, *later = &sides->later;
    *base = (struct pipeline){.request = &sides->base_request, .view = &sides->view};
    TRY(load_both(base, later));

    bool has_durations = !later->query.is_untimed && later->common_contents & INPUT_HAS_DURATION &&
                         profile_duration(&base->profile) > 0 && profile_duration(&later->profile) > 0;
    sides->diff = (struct diff){
        .measure = options->normalizes                      ? MEASURE_SHARE
                   : has_durations && !options->is_absolute ? MEASURE_RATE
                                                            : MEASURE_AMOUNT,
        .counts_samples = !kind_is_heap(later->query.selection.kind) && !later->query.selection.kind->is_uncounted,
        .merges_neighbours = later->query.grouping->neighbours == NEIGHBOURS_MERGE,
    };
    diff_join(&sides->diff, &base->profile, &later->profile);
    return NULL;
}

struct error *comparison_load(struct comparison *sides, struct request *request, const struct base_options *options)
{
    sides->later = (struct pipeline){.request = request, .view = &sides->view};
    return is_comparison(options) ? load_and_join(sides, request, options) : pipeline_load(&sides->later);
}

struct error *comparison_load_tree(struct comparison *sides, struct request *request,
                                   const struct base_options *options)
{
    sides->view = (struct view){.may_be_coarse = true};
    /* The two sides may well be programs of different names. */
    if ((options->inputs.count || options->pid) && !request->has_split)
        request->query.splits.count = 0;
    TRY(comparison_load(sides, request, options));
    sides->later.profile.frames.at->name = "all";
    call_tree_init(&sides->tree, &sides->later.profile, sides->base.request ? &sides->diff : NULL);
    return NULL;
}

struct diff_view comparison_view(const struct comparison *sides, struct rows rows, const struct changes *changes)
{
    return (struct diff_view){.later = {&sides->later.profile, &sides->later.query, rows, false},
                              &sides->base.profile.coverage,
                              &sides->base.query.selection,
                              sides->base.request ? &sides->diff : NULL,
                              changes,
                              sides->later.request->trim.sort};
}
