/*
 * A slower side falls behind: its tenth run may share the CPU with the base's eleventh and twelfth. A machine's speed
 * changes within that time, so runs that overlap are far more alike than runs of the same number.
 */
#include "cli/analysis/run_pairs.h"

#include <math.h>
#include <stdbool.h>

#include "common/cleanup.h"
#include "common/memory.h"

/* A run has a counterpart if the base ran during this much of it. */
#define OVERLAP_MIN 0.75
/* A longer time between two starts is a pause between recordings. */
#define USUAL_LENGTHS_MAX 2.5
/* If lengths differ by more, many runs share one counterpart, and the pairs look more alike than they are. */
#define LENGTH_RATIO_MAX 2
/* With fewer, the runs that are left without a counterpart matter too much. */
#define PAIRS_MIN 5

void run_pairs_cleanup(struct run_pairs *pairs)
{
    vector_free(&pairs->shares);
    pairs->count = 0;
}

void run_pairs_in_order(uint32_t runs, struct run_pairs *out)
{
    for (; out->count < runs; out->count++)
        vector_push(&out->shares, {out->count, out->count, out->count, 1});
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

void run_pairs_by_time(const struct run_starts *base, const struct run_starts *later, struct run_pairs *out)
{
    double base_usual = usual_length(base), later_usual = usual_length(later);
    if (fmax(base_usual, later_usual) >= LENGTH_RATIO_MAX * fmin(base_usual, later_usual))
        return;
    for (uint32_t run = 0, first = 0; run < later->count; run++) {
        double start = later->at[run], end = end_of(later, run, later_usual), overlap = 0;
        while (first < base->count && end_of(base, first, base_usual) <= start)
            first++;
        size_t earlier_shares = out->shares.count;
        for (uint32_t other = first; other < base->count && base->at[other] < end; other++) {
            double shared = fmin(end, end_of(base, other, base_usual)) - fmax(start, base->at[other]);
            vector_push(&out->shares, {out->count, other, run, shared});
            overlap += shared;
        }
        if (overlap > OVERLAP_MIN * (end - start))
            out->count++;
        else
            out->shares.count = earlier_shares;
        for (size_t share = earlier_shares; share < out->shares.count; share++)
            out->shares.at[share].weight /= overlap;
    }
    if (out->count < PAIRS_MIN || 2 * (size_t)out->count <= later->count)
        run_pairs_cleanup(out);
}

double *run_pairs_subtract(const struct run_pairs *pairs, const double *base_costs, const double *later_costs)
{
    double *growths = xcalloc(pairs->count, sizeof(*growths));
    vector_each (share, &pairs->shares)
        growths[share->pair] += share->weight * (later_costs[share->later_run] - base_costs[share->base_run]);
    return growths;
}
