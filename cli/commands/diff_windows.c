#include "cli/commands/diff_windows.h"

#include <sys/param.h>

#include "common/time_text.h"

static bool shares_an_input(const struct request *request, const struct base_options *options)
{
    vector_each (base, &options->inputs)
        if (paths_have_file(&request->inputs, *base))
            return true;
    return !options->inputs.count;
}

bool diff_minds_overlap(const struct request *request, const struct base_options *options)
{
    const struct selection *selection = &request->query.selection;
    /* Snapshots both start with the recording, which is how they are compared. */
    return !kind_is_snapshot(selection->kind) && !(options->pid && selection_pids(selection, &(uint32_t){0}));
}

static bool must_stay_apart(const struct request *request, const struct base_options *options)
{
    bool has_times = request->since || request->until || options->since || options->until;
    /* Without times, a file is compared with itself on purpose. */
    return diff_minds_overlap(request, options) && shares_an_input(request, options) &&
           (has_times || !options->inputs.count);
}

static bool overlap(struct window a, struct window b)
{
    struct window shared = window_overlap(a, b);
    return shared.since < shared.until;
}

/* A window, and which of its ends the user gave. */
struct asked {
    struct window *window;
    bool has_since, has_until;
};

/* Moves an end that the user left open to where the other window starts or ends. */
static struct error *separate(struct asked base, struct asked later)
{
    bool have_starts = base.has_since && later.has_since;
    int order = have_starts ? COMPARE(base.window->since, later.window->since)
                            : COMPARE(base.window->until, later.window->until);
    bool is_base_first = order ? order < 0 : later.has_since && !base.has_since;
    struct asked first = is_base_first ? base : later, second = is_base_first ? later : base;
    if (!first.has_until && second.has_since && second.window->since > first.window->since)
        first.window->until = second.window->since;
    else if (!second.has_since && first.has_until && first.window->until < second.window->until)
        second.window->since = first.window->until;
    else if (!first.has_until || !second.has_since)
        return error_new("the two windows would overlap; give --since, or --base-until");
    return NULL;
}

static struct error *choose_base(const struct request *request, const struct base_options *options,
                                 struct diff_windows *out)
{
    if (options->ago) {
        if (!request->since || options->since || options->until)
            return error_new("--ago moves the window of --since; give that, and no --base-since or --base-until");
        out->base.since -= options->ago;
        out->base.until = (request->until ? out->later.until : request->now) - options->ago;
        out->open_ago = request->until ? 0 : options->ago;
        return NULL;
    }
    if (options->inputs.count || options->since || options->until)
        out->base = ALL_TIME;
    return error_wrap(
        time_parse_window(options->since, options->until, request->now, &out->base.since, &out->base.until),
        "the base");
}

struct error *diff_windows_choose(const struct request *request, const struct base_options *options,
                                  struct diff_windows *out)
{
    struct window window = request->query.selection.window;
    *out = (struct diff_windows){.base = window, .later = window};
    TRY(choose_base(request, options, out));
    /* Even beside another process, a base that has only a start is the time before the window. */
    if (options->since && !options->until && !options->inputs.count && window.since > out->base.since)
        out->base.until = window.since;
    if (!must_stay_apart(request, options))
        return NULL;
    if (options->ago) {
        out->base.until = MIN(out->base.until, window.since);
    } else if (options->pid && !options->since && !options->until) {
        return error_new("the base's process would be on both sides; give --pid for the other, or --base-until");
    } else if (options->since && !options->until && !request->since && !request->until) {
        return error_new("the two windows would overlap; give --since, or --base-until");
    } else if (overlap(out->base, out->later)) {
        TRY(separate((struct asked){&out->base, options->since, options->until},
                     (struct asked){&out->later, request->since, request->until}));
    }
    out->overlap_as_asked = overlap(out->base, out->later);
    out->stay_apart = !out->overlap_as_asked;
    return NULL;
}

void diff_windows_follow(struct diff_windows *windows, const struct coverage *later)
{
    if (windows->open_ago && coverage_has_window(later))
        windows->base.until = MIN(windows->base.until, later->window.until - windows->open_ago);
}

bool diff_windows_collide(const struct diff_windows *windows, const struct coverage *base, const struct coverage *later)
{
    return windows->stay_apart && overlap(base->window, later->window);
}

struct error *diff_windows_retreat(struct diff_windows *windows, const struct coverage *base,
                                   const struct coverage *later)
{
    int64_t slot = MAX(base->longest_slot, FINE_SLOT);
    if (windows->base.until <= windows->later.since)
        windows->base.until = later->window.since - later->window.since % slot;
    else
        windows->base.since = time_round_up(later->window.until, slot);
    if (overlap(windows->base, base->window))
        return NULL;
    scoped(vector) struct buffer length = {0};
    duration_append(&length, MAX(slot, later->longest_slot));
    return error_new("that time is kept only in slots of %s, and the window has the same slot; move the two apart",
                     buffer_text(&length));
}
