/*
 * A slower side falls behind: its tenth run may share the CPU with the base's eleventh and twelfth. A machine's speed
 * changes within that time, so runs that overlap are far more alike than runs of the same number.
 */
#include "cli/analysis/run_pairs.h"

#include <math.h>
#include <stdbool.h>

#include "common/cleanup.h"
#include "common/memory.h"

/* A run counts as beside the base if that ran during this much of it. */
#define OVERLAP_MIN 0.75
/* A longer time between two starts is a pause between recordings. */
#define USUAL_LENGTHS_MAX 2.5
/* If lengths differ by more, many runs share one counterpart, and the pairs look more alike than they are. */
#define LENGTH_RATIO_MAX 2
/* With fewer runs beside the base, the others matter too much. */
#define PAIRS_MIN 5

void run_pairs_cleanup(struct run_pairs *pairs)
{
    vector_free(&pairs->shares);
    pairs->count = 0;
}

void run_pairs_in_order(uint32_t runs, struct run_pairs *out)
{
    for (; out->count < runs; out->count++)
        vector_push(&out->shares, {out->count, out->count, 1});
}

static double usual_length(const struct run_starts *starts)
{
    scoped(vector) VECTOR(double) lengths = {0};
    for (size_t run = 1; run < starts->count; run++)
        vector_push(&lengths, starts->at[run] - starts->at[run - 1]);
    vector_sort(&lengths, compare_doubles);
    return lengths.count ? lengths.at[(lengths.count - 1) / 2] : 0;
}

/* A run lasts until the next one starts. The last of a recording is taken to be of the usual length. */
static double end_of(const struct run_starts *starts, size_t run, double usual)
{
    bool is_last = run + 1 == starts->count || starts->at[run + 1] - starts->at[run] > USUAL_LENGTHS_MAX * usual;
    return is_last ? starts->at[run] + usual : starts->at[run + 1];
}

/* Adds the shares of the base's runs from `first` on. False if they cover too little of the run. */
static bool add_overlaps(const struct run_starts *base, double base_usual, uint32_t first, double start, double end,
                         struct run_pairs *out)
{
    size_t earlier_shares = out->shares.count;
    double overlap = 0;
    for (uint32_t run = first; run < base->count && base->at[run] < end; run++) {
        double shared = fmin(end, end_of(base, run, base_usual)) - fmax(start, base->at[run]);
        vector_push(&out->shares, {out->count, run, shared});
        overlap += shared;
    }
    /* A run that outlasts the base must count too, as it may be the slow one. The nearest has to do for it. */
    if (overlap <= 0) {
        out->shares.count = earlier_shares;
        vector_push(&out->shares, {out->count, first < base->count ? first : first - 1, 1});
    }
    for (size_t share = earlier_shares; overlap > 0 && share < out->shares.count; share++)
        out->shares.at[share].weight /= overlap;
    return overlap > OVERLAP_MIN * (end - start);
}

void run_pairs_by_time(const struct run_starts *base, const struct run_starts *later, struct run_pairs *out)
{
    double base_usual = usual_length(base), later_usual = usual_length(later);
    if (fmax(base_usual, later_usual) >= LENGTH_RATIO_MAX * fmin(base_usual, later_usual))
        return;
    size_t overlapping = 0;
    for (uint32_t first = 0; out->count < later->count; out->count++) {
        double start = later->at[out->count];
        while (first < base->count && end_of(base, first, base_usual) <= start)
            first++;
        overlapping += add_overlaps(base, base_usual, first, start, end_of(later, out->count, later_usual), out);
    }
    if (overlapping < PAIRS_MIN || 2 * overlapping <= later->count)
        run_pairs_cleanup(out);
}

double *run_pairs_subtract(const struct run_pairs *pairs, const double *base_costs, const double *later_costs)
{
    double *growths = xcalloc(pairs->count, sizeof(*growths));
    vector_each (share, &pairs->shares)
        growths[share->later_run] += share->weight * (later_costs[share->later_run] - base_costs[share->base_run]);
    return growths;
}
