#include "cli/analysis/change_points.h"

#include <math.h>
#include <sys/param.h>

#define MEDIAN_OF_CHI_SQUARED 0.455
/* Beyond what the best of all cuts gains in pure noise, which is about 2 ln n. */
#define CUT_MARGIN 8

enum {
    LONGER_SCALE = 4, /* steps. Noise that lasts shows only in the sums of several. */
    FEWEST_DIFFERENCES = 8,
};

struct running_sum {
    double amount, exposure;
};

struct search {
    struct running_sum *sums; /* of the steps before each one */
    double least_gain;
    VECTOR(size_t) cuts; /* with both ends of the series */
};

struct cut {
    size_t step;
    double gain;
};

static void search_cleanup(struct search *search)
{
    free(search->sums);
    vector_free(&search->cuts);
}

static struct running_sum *running_sums(const struct series *series)
{
    struct running_sum *sums = xcalloc(series->count + 1, sizeof(*sums));
    for (size_t i = 0; i < series->count; i++)
        sums[i + 1] = series->exposures[i] > 0 ? (struct running_sum){sums[i].amount + series->amounts[i],
                                                                      sums[i].exposure + series->exposures[i]}
                                               : sums[i];
    return sums;
}

static struct segment between(const struct running_sum *sums, size_t start, size_t end)
{
    return (struct segment){start, end, sums[end].amount - sums[start].amount,
                            sums[end].exposure - sums[start].exposure};
}

struct segment series_part(const struct series *series, size_t start, size_t end)
{
    struct segment part = {start, end, 0, 0};
    for (size_t i = start; i < end; i++) {
        part.amount += series->exposures[i] > 0 ? series->amounts[i] : 0;
        part.exposure += series->exposures[i];
    }
    return part;
}

static double log_likelihood(struct segment segment)
{
    return segment.amount > 0 && segment.exposure > 0 ? segment.amount * log(segment_level(segment)) : 0;
}

double segments_deviance(struct segment a, struct segment b)
{
    return 2 * (log_likelihood(a) + log_likelihood(b) - log_likelihood(segment_join(a, b)));
}

/* From the differences between neighbours, whose median a few real changes do not move. */
static double dispersion_at_scale(const struct running_sum *sums, size_t count, size_t scale)
{
    scoped(vector) VECTOR(double) differences = {0};
    for (size_t i = 0; i + 2 * scale <= count; i += scale) {
        struct segment a = between(sums, i, i + scale), b = between(sums, i + scale, i + 2 * scale);
        if (a.exposure > 0 && b.exposure > 0)
            vector_push(&differences, segments_deviance(a, b));
    }
    if (differences.count < FEWEST_DIFFERENCES)
        return 0;
    vector_sort(&differences, compare_doubles);
    return differences.at[differences.count / 2] / MEDIAN_OF_CHI_SQUARED;
}

/* Pearson's statistic finds the place without a logarithm for each step. */
static struct cut best_cut_between(const struct running_sum *sums, size_t start, size_t end)
{
    struct segment whole = between(sums, start, end);
    double level = segment_level(whole), best_square = 0, best_spread = 1;
    size_t best = start + 1;
    for (size_t step = start + 1; step < end; step++) {
        struct segment left = between(sums, start, step);
        double excess = left.amount - level * left.exposure, spread = left.exposure * (whole.exposure - left.exposure);
        if (spread > 0 && excess * excess * best_spread > best_square * spread) {
            best_square = excess * excess;
            best_spread = spread;
            best = step;
        }
    }
    return (struct cut){best, segments_deviance(between(sums, start, best), between(sums, best, end))};
}

struct onset series_find_onset(const struct series *series, bool falls)
{
    scoped(memory) struct running_sum *sums = running_sums(series);
    struct onset best = {0};
    double best_gain = 0;
    for (size_t start = 1; start < series->count; start++) {
        for (size_t end = start + 1; end <= series->count; end++) {
            struct segment before = between(sums, 0, start), after = between(sums, start, end);
            double gain = segments_deviance(before, after);
            if (gain > best_gain && (segment_level(after) < segment_level(before)) == falls) {
                best = (struct onset){start, segment_level(before), segment_level(after)};
                best_gain = gain;
            }
        }
    }
    return best;
}

/* A spike hides in a long stretch, so it also looks in halves, quarters and so on, which overlap. */
static void add_cuts(struct search *search, size_t start, size_t end)
{
    struct cut best = {0};
    for (size_t length = end - start; length >= 2; length = length == 2 ? 0 : (length + 1) / 2) {
        for (size_t from = start; from + length / 2 < end; from += length / 2) {
            struct cut cut = best_cut_between(search->sums, MIN(from, end - length), MIN(from + length, end));
            best = cut.gain > best.gain ? cut : best;
        }
    }
    if (best.gain <= search->least_gain)
        return;
    add_cuts(search, start, best.step);
    vector_push(&search->cuts, best.step);
    add_cuts(search, best.step, end);
}

/* An early cut was made before its neighbours were known. It may now fit better elsewhere, or not be needed. */
static void settle_cuts(struct search *search)
{
    size_t *cuts = search->cuts.at, kept = 1;
    for (size_t i = 1; i + 1 < search->cuts.count; i++) {
        size_t start = cuts[kept - 1], end = cuts[i + 1];
        struct cut moved = best_cut_between(search->sums, start, end);
        double gain = segments_deviance(between(search->sums, start, cuts[i]), between(search->sums, cuts[i], end));
        if (MAX(gain, moved.gain) > search->least_gain)
            cuts[kept++] = moved.gain > gain ? moved.step : cuts[i];
    }
    cuts[kept++] = *vector_last(&search->cuts);
    search->cuts.count = kept;
}

void series_segment(const struct series *series, struct segments *out)
{
    scoped(search) struct search search = {.sums = running_sums(series)};
    double brief = dispersion_at_scale(search.sums, series->count, 1);
    double lasting = dispersion_at_scale(search.sums, series->count, LONGER_SCALE);
    out->dispersion = MAX(series->quantum, MAX(brief, lasting));
    search.least_gain = out->dispersion * (2 * log((double)series->count + 1) + CUT_MARGIN);
    vector_push(&search.cuts, 0);
    add_cuts(&search, 0, series->count);
    vector_push(&search.cuts, series->count);
    settle_cuts(&search);
    for (size_t i = 1; i < search.cuts.count; i++)
        vector_push(out, between(search.sums, search.cuts.at[i - 1], search.cuts.at[i]));
}
