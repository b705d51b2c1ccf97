/*
 * A growth must stand out from sampling, and from the spread between runs if that is known. The second test is Yuen's:
 * Welch's t-test on trimmed means, so that a cold first run or a slow moment neither makes a regression nor hides one.
 * Runs are compared in pairs where they can be, so that a slow spell which both sides shared cancels out.
 */
#include "cli/analysis/regression.h"

#include <math.h>
#include <sys/param.h>

#include "cli/analysis/run_pairs.h"
#include "common/radix_sort.h"

/* How often noise may pass for growth: once for the total, and once for all the functions together. */
#define FALSE_ALARM_RATE 0.005

enum {
    RUNS_TO_TRUST_MIN = 5,
    TRIMMED_PART = 5,        /* a fifth of the runs is left out at each end */
    SAMPLES_IN_RUN_MIN = 20, /* with fewer, an extreme run is only sampling's work */
};

struct side {
    const struct profile *profile;
    double scale;
    struct rows rows;
    struct tally *self_of_frame;
    struct id_map run_of_group; /* counted from 1, in order of time */
    uint32_t runs;              /* 0 if their spread is unknown */
    struct run_starts starts;   /* of the runs that have samples */
};

static void side_cleanup(struct side *side)
{
    vector_free(&side->rows);
    free(side->self_of_frame);
    id_map_free(&side->run_of_group);
    vector_free(&side->starts);
}

static void side_read(struct side *side, bool by_run)
{
    view_flat_finish(side->profile, &side->rows);
    side->self_of_frame = xcalloc(side->profile->frames.count, sizeof(struct tally));
    scoped(vector) struct keyed_list starts = {0};
    vector_each (row, &side->rows) {
        tally_add(&side->self_of_frame[row->frame], row->self);
        if (by_run && row->self.count && !id_map_get(&side->run_of_group, row->node)) {
            id_map_set(&side->run_of_group, row->node, 1);
            vector_push(&starts, {profile_frame_of(side->profile, row->node)->identity, row->node});
        }
    }
    side->self_of_frame[0] = side->profile->coverage.total;
    radix_sort(&starts);
    for (uint32_t run = 0; run < starts.count; run++) {
        id_map_set(&side->run_of_group, starts.at[run].value, run + 1);
        vector_push(&side->starts, (double)starts.at[run].key);
    }
    uint32_t runs = side->profile->coverage.runs;
    side->runs = by_run && runs > 1 && starts.count <= runs ? runs : 0;
}

/* A cost or its growth, in the diff's measure, and what the spread between runs says of it. */
struct estimate {
    double value, variance, degrees_of_freedom;
};

/* What each run spent in the frame, or with 0 in all. A run that has no samples spent nothing. */
static double *weights_of_runs(const struct side *side, uint32_t frame)
{
    double *weights = xcalloc(side->runs, sizeof(*weights));
    vector_each (row, &side->rows)
        if (row->self.count && (!frame || row->frame == frame))
            weights[id_map_get(&side->run_of_group, row->node) - 1] += (double)row->self.weight;
    return weights;
}

static struct estimate trimmed_mean(double *values, size_t count, size_t trimmed)
{
    qsort(values, count, sizeof(*values), compare_doubles);
    double kept = (double)(count - 2 * trimmed), least = values[trimmed], most = values[count - 1 - trimmed];
    double sum = 0, squares = 0;
    for (size_t i = trimmed; i < count - trimmed; i++)
        sum += values[i];
    /* For the variance, the values that were left out count as the nearest that was kept. */
    double centre = (sum + (double)trimmed * (least + most)) / (double)count;
    for (size_t i = 0; i < count; i++)
        squares += pow(fmin(fmax(values[i], least), most) - centre, 2);
    return (struct estimate){sum / kept, squares / (kept * (kept - 1)), kept - 1};
}

static bool has_enough_samples(const struct side *side)
{
    return side->self_of_frame[0].count >= (uint64_t)side->runs * SAMPLES_IN_RUN_MIN;
}

static double *costs_of_runs(const struct diff *diff, const struct side *side, uint32_t frame)
{
    double *costs = weights_of_runs(side, frame);
    /* A run's share is of its own total, so that the machine's speed drops out. */
    scoped(memory) double *totals =
        diff->measure == MEASURE_SHARE && has_enough_samples(side) ? weights_of_runs(side, 0) : NULL;
    for (uint32_t run = 0; run < side->runs; run++)
        costs[run] *= totals ? 1 / fmax(totals[run], 1) : side->scale * side->runs;
    return costs;
}

static struct estimate estimate_cost(const struct diff *diff, const struct side *side, uint32_t frame)
{
    if (!side->runs)
        return (struct estimate){(double)side->self_of_frame[frame].weight * side->scale, 0, 1};
    scoped(memory) double *costs = costs_of_runs(diff, side, frame);
    return trimmed_mean(costs, side->runs, has_enough_samples(side) ? side->runs / TRIMMED_PART : 0);
}

static void pair_runs(const struct diff *diff, const struct side *base, const struct side *later, struct run_pairs *out)
{
    if (!base->runs || !has_enough_samples(base) || !has_enough_samples(later))
        return;
    if (diff->ran_together && base->starts.count == base->runs && later->starts.count == later->runs)
        run_pairs_by_time(&base->starts, &later->starts, out);
    if (!out->count && base->runs == later->runs)
        run_pairs_in_order(base->runs, out);
}

static struct estimate estimate_growth(const struct diff *diff, const struct side *base, const struct side *later,
                                       const struct run_pairs *pairs, uint32_t frame)
{
    if (pairs->count) {
        scoped(memory) double *before = costs_of_runs(diff, base, frame), *after = costs_of_runs(diff, later, frame);
        scoped(memory) double *growths = run_pairs_subtract(pairs, before, after);
        return trimmed_mean(growths, pairs->count, pairs->count / TRIMMED_PART);
    }
    struct estimate before = estimate_cost(diff, base, frame), after = estimate_cost(diff, later, frame);
    double variance = before.variance + after.variance;
    double parts =
        pow(before.variance, 2) / before.degrees_of_freedom + pow(after.variance, 2) / after.degrees_of_freedom;
    return (struct estimate){after.value - before.value, variance, parts > 0 ? pow(variance, 2) / parts : 1};
}

static double normal_tail(double deviations)
{
    return erfc(deviations / M_SQRT2) / 2;
}

/* How often the spread between runs would give such growth. Wallace's formula turns Student's t into a normal score. */
static double chance_from_runs(struct estimate growth)
{
    if (growth.variance <= 0)
        return 0;
    double degrees = growth.degrees_of_freedom, t_squared = pow(growth.value, 2) / growth.variance;
    return normal_tail((8 * degrees + 1) / (8 * degrees + 3) * sqrt(degrees * log1p(t_squared / degrees)));
}

/*
 * A frame's samples vary like a count of chance events. A run's total varies less, as a timer is not that random, and
 * enough runs show by how much. What is left here for the total is then an error of one sample in each run.
 */
static double chance_from_sampling(const struct diff *diff, const struct side *base, const struct side *later,
                                   uint32_t frame, double growth)
{
    struct tally then = base->self_of_frame[frame];
    double variance = diff_sampling_variance(diff, then, later->self_of_frame[frame]);
    if (frame)
        growth -= diff->folding_slack;
    else if (MIN(base->runs, later->runs) >= RUNS_TO_TRUST_MIN && has_enough_samples(base))
        variance /= (double)then.count / base->runs;
    return growth <= 0 ? 1 : variance > 0 ? normal_tail(growth / sqrt(variance)) : 0;
}

static int compare_growths(const void *left, const void *right)
{
    const struct growth *a = left, *b = right;
    int order = a->frame && b->frame ? COMPARE(b->share, a->share) : 0;
    return order ? order : COMPARE(a->frame, b->frame);
}

bool regressions_find(const struct diff *diff, bool by_run, double allowed_share, struct growths *out)
{
    scoped(side) struct side base = {&diff->before, .scale = diff->base_scale};
    scoped(side) struct side later = {&diff->after, .scale = diff->scale};
    side_read(&base, by_run);
    side_read(&later, by_run);
    if (!base.runs || !later.runs)
        base.runs = later.runs = 0;
    /* Rounding must not fail a growth that is just at the bound. */
    double whole = estimate_cost(diff, &base, 0).value, allowed = (allowed_share + 1e-12) * whole;

    /* Only a frame that costs about that much can have grown by it, so only those share the rate of false alarms. */
    scoped(vector) VECTOR(uint32_t) frames = {0};
    vector_push(&frames, 0);
    for (uint32_t frame = 1; frame < diff->after.frames.count; frame++)
        if ((double)later.self_of_frame[frame].weight * later.scale > allowed / 2 &&
            !frame_is_small_calls(&diff->after.frames.at[frame]))
            vector_push(&frames, frame);

    scoped(run_pairs) struct run_pairs pairs = {0};
    pair_runs(diff, &base, &later, &pairs);
    vector_each (frame, &frames) {
        struct estimate growth = estimate_growth(diff, &base, &later, &pairs, *frame);
        if (growth.value <= allowed)
            continue;
        double by_sampling = chance_from_sampling(diff, &base, &later, *frame, growth.value);
        double rate = FALSE_ALARM_RATE / (*frame ? (double)frames.count - 1 : 1);
        vector_push(out, {*frame, whole > 0 ? growth.value / whole : INFINITY,
                          fmax(by_sampling, chance_from_runs(growth)) > rate});
    }
    if (out->count)
        qsort(out->at, out->count, sizeof(*out->at), compare_growths);
    return base.runs;
}
