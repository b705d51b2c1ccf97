#include "cli/commands/comparison.h"

#include "cli/analysis/align.h"
#include "cli/commands/diff_measure.h"
#include "cli/commands/diff_overlap.h"
#include "cli/commands/diff_windows.h"
#include "cli/formats/input_keys.h"

bool is_comparison(const struct base_options *options)
{
    return options->inputs.count || options->since || options->until || options->pid || options->ago;
}

struct error *comparison_check(const struct request *request, const struct base_options *options)
{
    if (options->normalizes + options->is_absolute + options->is_rate > 1)
        return error_new("--normalize, --rate and --absolute are different measures; give one");
    return is_comparison(options) ? diff_windows_choose(request, options, &(struct diff_windows){0}) : NULL;
}

/* Makes the request for the base. It owns its conditions, and borrows all else from `request`. */
static void make_base(const struct request *request, const struct base_options *options, struct request *base)
{
    *base = *request;
    struct selection *selection = &base->query.selection;
    selection->conditions = base_conditions(&request->query.selection.conditions, options);
    if (options->inputs.count) {
        base->inputs = options->inputs;
        base->since = options->ago ? request->since : options->since;
        base->until = options->until;
    }
    base->since = options->since ? options->since : base->since;
    base->until = options->until ? options->until : base->until;
    selection->kind = kind_at_time(selection->kind, request->until && (base->until || options->ago));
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

static struct error *open_both(struct pipeline *base, struct pipeline *later)
{
    TRY(error_wrap(pipeline_open(base), "the base"));
    TRY(pipeline_open(later));
    TRY(error_wrap(pipeline_match(base, later), "%s", later->inputs.at->path));
    /* A key may well be new on one side. */
    scoped(error) struct error *no_key = inputs_check_keys(&later->inputs, &later->query);
    scoped(error) struct error *no_base_key = no_key ? inputs_check_keys(&base->inputs, &base->query) : NULL;
    return no_base_key ? take(&no_key) : NULL;
}

static struct error *read_base_again(struct comparison *sides, struct window window)
{
    sides->base_request.query.selection.window = window;
    pipeline_cleanup(&sides->base);
    sides->base = (struct pipeline){.request = &sides->base_request, .view = &sides->view};
    TRY(pipeline_open(&sides->base));
    TRY(pipeline_match(&sides->base, &sides->later));
    return pipeline_read(&sides->base);
}

/* The later side must have been read, as the base depends on what that covers. */
static struct error *read_base(struct comparison *sides, struct diff_windows *windows)
{
    struct pipeline *base = &sides->base;
    const struct coverage *later = &sides->later.profile.coverage;
    diff_windows_follow(windows, later);
    base->query.selection.window = sides->base_request.query.selection.window = windows->base;
    scoped(error) struct error *error = pipeline_read(base);
    if (!diff_windows_collide(windows, &base->profile.coverage, later))
        return take(&error);
    struct error *no_room = diff_windows_retreat(windows, &base->profile.coverage, later);
    return no_room ? no_room : read_base_again(sides, windows->base);
}

static struct error *read_both(struct comparison *sides, struct diff_windows *windows)
{
    struct pipeline *base = &sides->base, *later = &sides->later;
    scoped(error) struct error *no_later = pipeline_read(later);
    if (no_later && !was_idle(no_later, later))
        return take(&no_later);
    scoped(error) struct error *no_base = error_wrap(read_base(sides, windows), "the base");
    if (no_later && no_base)
        return take(&no_later);
    return no_base && !was_idle(no_base, base) ? take(&no_base) : NULL;
}

static struct error *reshape_both(struct pipeline *base, struct pipeline *later)
{
    TRY(filters_check_matches(&later->query.filters));
    filters_mention_one_sided(&later->query.filters, &base->profile, &later->profile);
    pipeline_filter(base);
    pipeline_filter(later);
    if (later->request->query.grouping)
        align_profiles(&base->profile, &later->profile, later->query.grouping);
    uint32_t centre = 0;
    TRY(pipeline_find_centre(later, &centre));
    pipeline_rearrange(base, centre ? profile_frame_id(&base->profile, later->profile.frames.at[centre]) : 0);
    pipeline_rearrange(later, centre);
    return base->profile.coverage.total.count || later->profile.coverage.total.count
               ? NULL
               : error_as_no_match(error_new(NOTHING_LEFT));
}

/* For sides that have history of one boot. */
static void mention_overlap(const struct comparison *sides, const struct base_options *options, bool is_as_asked)
{
    struct window shared = window_overlap(sides->base.profile.coverage.window, sides->later.profile.coverage.window);
    if (shared.since >= shared.until || !diff_minds_overlap(sides->later.request, options))
        return;
    if (is_as_asked || sides_may_share_a_process(&sides->base_request, sides->later.request))
        log_line("the base overlaps the window, so changes look smaller than they are; give --since or --base-until");
}

static struct error *load_and_join(struct comparison *sides, struct request *request,
                                   const struct base_options *options)
{
    struct diff_windows windows;
    TRY(diff_windows_choose(request, options, &windows));
    request->query.spans_versions = request->query.is_compared = true;
    request->query.selection.window = windows.later;
    make_base(request, options, &sides->base_request);
    sides->base_request.query.selection.window = windows.base;
    struct pipeline *base = &sides->base, *later = &sides->later;
    *base = (struct pipeline){.request = &sides->base_request, .view = &sides->view};
    TRY(open_both(base, later));
    scoped(sampling) struct sampling base_sampling = {0}, sampling = {0};
    TRY(error_wrap(sampling_read(base, &base_sampling), "the base"));
    TRY(sampling_read(later, &sampling));
    TRY(read_both(sides, &windows));
    if (sampling_shares_history(&base_sampling, &sampling) || windows.overlap_as_asked)
        mention_overlap(sides, options, windows.overlap_as_asked);
    TRY(reshape_both(base, later));
    TRY(diff_measure_choose(&sides->diff, options, (struct diff_side){base, base_sampling},
                            (struct diff_side){later, sampling}));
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
