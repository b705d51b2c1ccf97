#include "cli/render/coverage_text.h"

#include "cli/render/numbers.h"
#include "common/time_text.h"

static void append_part(struct buffer *out, uint64_t part, uint64_t whole, const char *what)
{
    if (!part)
        return;
    int64_t share = share_of((double)part, (double)whole);
    buffer_put(out, ", ");
    number_append(out, CELL_PERCENT, share ? share : 1);
    buffer_printf(out, " %s", what);
}

enum cell_type amount_type(const struct coverage *coverage, const struct kind *kind)
{
    return !coverage->is_untimed ? CELL_DURATION : kind_counts_bytes(kind) ? CELL_SIZE : CELL_THOUSANDTHS;
}

const char *rate_holder(const struct kind *kind)
{
    return kind == kinds ? "CPU" : "thread";
}

void describe_window(struct buffer *out, const struct coverage *coverage, struct window window)
{
    if (!coverage->has_own_clock) {
        time_append_window(out, window.since, window.until);
        return;
    }
    buffer_put(out, "@");
    number_append(out, CELL_SECONDS, window.since);
    buffer_put(out, " to @");
    number_append(out, CELL_SECONDS, time_round_up(window.until, MILLISECOND));
}

static void describe_amount(struct buffer *out, const struct coverage *coverage, const struct kind *kind)
{
    uint64_t samples = coverage->selected;
    if (kind->is_uncounted) {
        number_append(out, CELL_DURATION, coverage->total.weight);
        buffer_printf(out, " %s", kind->weighs);
        return;
    }
    if (kind_is_heap(kind)) {
        number_append(out, CELL_SIZE, coverage->total.weight);
        buffer_printf(out, " %s, in ", kind->weighs);
    }
    if (coverage->is_untimed && kind_counts_samples(kind))
        number_append(out, CELL_THOUSANDTHS, coverage->total.weight);
    else
        number_append(out, CELL_COUNT, (int64_t)coverage->total.count);
    if (coverage->total.count != samples) {
        buffer_put(out, coverage->total.count < samples ? " of " : " pieces of ");
        number_append(out, CELL_COUNT, (int64_t)samples);
    }
    buffer_printf(out, " %s%s", kind_is_heap(kind) ? "allocation" : "sample", samples == 1 ? "" : "s");
    if (kind_is_heap(kind) || (coverage->is_untimed && kind_counts_samples(kind)))
        return;
    buffer_put(out, ", ");
    if (coverage->is_untimed && !kind_counts_bytes(kind))
        number_append(out, CELL_COUNT, coverage->total.weight / UNTIMED_WEIGHT);
    else
        number_append(out, amount_type(coverage, kind), coverage->total.weight);
    buffer_printf(out, " %s", coverage->is_untimed && !kind_counts_bytes(kind) ? kind->unit : kind->weighs);
}

void mention_untracked(const struct coverage *coverage)
{
    if (!coverage->untracked)
        return;
    scoped(vector) struct buffer size = {0};
    number_append(&size, CELL_SIZE, coverage->untracked);
    log_line("memory also grew by %s that no recorded allocation explains, as with mmap or a program's own allocator; "
             "--kind untracked shows the page faults that added it",
             buffer_text(&size));
}

void describe_coverage(struct buffer *out, const struct coverage *coverage, const struct selection *selection)
{
    uint64_t samples = coverage->selected;
    if (coverage_has_window(coverage)) {
        describe_window(out, coverage, coverage->window);
        buffer_put(out, ": ");
    }
    describe_amount(out, coverage, selection->kind);
    if (coverage->runs)
        buffer_printf(out, " in %u run%s", coverage->runs, coverage->runs == 1 ? "" : "s");
    if (coverage->untracked) {
        buffer_put(out, ", ");
        number_append(out, CELL_SIZE, coverage->untracked);
        buffer_put(out, " more untracked");
    }
    append_part(out, coverage->incomplete, coverage->total.count, "incomplete");
    if (coverage->is_coarser_than_asked) {
        buffer_put(out, ", coarse in slots of up to ");
        duration_append(out, coverage->longest_slot);
    }
    buffer_put(out, coverage->has_folded_labels ? ", some labels folded into " OTHER_VALUES : "");
    append_part(out, coverage->folded, samples, "folded");
    /*
     * Nobody knows which processes the lost samples belonged to, so they are shown as a share only if all are selected.
     */
    if (!selection->conditions.count) {
        append_part(out, coverage->lost, samples + coverage->lost, "lost");
    } else if (coverage->lost) {
        buffer_put(out, ", ");
        number_append(out, CELL_COUNT, (int64_t)coverage->lost);
        buffer_put(out, " lost among all processes");
    }
    buffer_put(out, coverage->is_approximate ? ", " APPROXIMATE_JAVA : "");
    buffer_put(out, coverage->damaged ? ", from a damaged database\n" : "\n");
}
