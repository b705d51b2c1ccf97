#include "cli/why/candidates.h"

#include <math.h>
#include <sys/param.h>

#include "cli/analysis/episodes.h"
#include "cli/why/daily_cycle.h"

#define FUNCTION_FACTOR 1.2
#define LEAST_FUNCTION_EXCESS 0.002 /* of its party */
#define FALL_FACTOR 3
#define LEAST_SHARE_OF_HOST 0.01
/* A process fills its heap and its caches at first. */
#define SETTLING_TIME (2 * MINUTE)

struct detection {
    const struct survey *survey;
    struct window asked;
    double host_cores;
    struct findings *out;
};

static size_t first_step_with_amount(const struct series *series)
{
    size_t step = 0;
    while (step < series->count && series->amounts[step] <= 0)
        step++;
    return step;
}

/* Within its first step, it began as late as that step's level allows. */
static int64_t interpolate_start(const struct survey *survey, const struct series *series, size_t step, double before,
                                 double after)
{
    double filled = 0;
    for (size_t i = MAX(step, 1) - 1; i <= step; i++) {
        double share = (segment_level(series_part(series, i, i + 1)) - before) / (after - before);
        /* The step before has noise, and little of the change or it would have been taken. */
        filled += series->exposures[i] > 0 && (i == step || share > 0.25) ? MAX(MIN(share, 1), 0) : 0;
    }
    double length = (double)(survey->edges.at[step + 1] - survey->edges.at[step]);
    int64_t start = survey->edges.at[step + 1] - (int64_t)(filled * length);
    return start - start % SECOND;
}

static struct finding finding_of_episode(const struct detection *detection, struct subject subject,
                                         const struct series *series, const struct episode *episode)
{
    const struct survey *survey = detection->survey;
    size_t first = episode->span.start;
    struct finding finding = {
        .type = subject.frame                                     ? FINDING_CODE
                : subject.indicator == &indicators[INDICATOR_CPU] ? FINDING_LOAD
                : subject.indicator->cause                        ? FINDING_WAIT
                                                                  : FINDING_MEMORY,
        .history = survey->history,
        .subject = subject,
        .window = survey_window(survey, episode->span),
        .core = survey_window(survey, episode->core),
        .base = survey_window(survey, episode->base),
        .step = survey->edges.at[first + 1] - survey->edges.at[first],
        .before = segment_level(episode->base),
        .after = segment_level(episode->core),
        .is_ramp = episode->is_ramp,
        .goes_on = episode->span.end == survey->steps,
    };
    finding.is_fall = finding.after < finding.before;
    if (!finding.is_ramp)
        finding.window.since =
            MIN(interpolate_start(survey, series, first, finding.before, finding.after), finding.window.until - SECOND);
    if (finding.type == FINDING_LOAD && episode->usual < subject.indicator->least_excess / 10)
        finding.type = FINDING_NEW;
    finding.weight = fabs(finding.after - finding.before) * episode->core.exposure;
    if (finding_is_of_cpu(&finding) && !subject.frame) {
        /* The levels are without the daily cycle. This puts them back at the core's time of day. */
        double height = episode->core.exposure / history_seconds(survey->history, finding.core);
        finding.before *= height;
        finding.after *= height;
    }
    return finding;
}

/* The waits and the memory of what has just appeared are no change of it. */
static size_t first_known_step(const struct survey *survey, struct subject subject)
{
    if (subject.indicator == &indicators[INDICATOR_CPU])
        return 0;
    size_t first = survey->steps;
    for (const struct indicator *sign = &indicators[INDICATOR_CPU]; sign <= &indicators[INDICATOR_MEMORY]; sign++) {
        scoped(surveyed_series) struct surveyed_series life = {0};
        survey_series(survey, (struct subject){subject.party, sign, 0}, &life);
        first = MIN(first, first_step_with_amount(&life.series));
    }
    bool settles = subject.indicator == &indicators[INDICATOR_MEMORY] && first < survey->steps;
    return settles ? survey_step_at(survey, survey->edges.at[first] + SETTLING_TIME) : first;
}

static struct episode_rule rule_for(const struct detection *detection, struct subject subject)
{
    const struct indicator *indicator = subject.indicator;
    struct episode_rule rule = {indicator->factor, indicator->least_excess,
                                .first_asked = survey_step_at(detection->survey, detection->asked.since),
                                .first_known = first_known_step(detection->survey, subject)};
    if (indicator == &indicators[INDICATOR_CPU])
        rule.least_excess = MAX(rule.least_excess, LEAST_SHARE_OF_HOST * detection->host_cores);
    if (subject.frame) {
        rule.factor = FUNCTION_FACTOR;
        rule.least_excess = LEAST_FUNCTION_EXCESS;
    }
    return rule;
}

/* All the callers of a function change with it. Only the greatest is kept, as blame will choose among them anyway. */
static void add_function_candidate(const struct detection *detection, struct finding finding)
{
    vector_each (other, detection->out) {
        struct window shared = window_overlap(other->window, finding.window);
        if (other->type == FINDING_CODE && other->subject.party == finding.subject.party &&
            other->history == finding.history &&
            2 * (shared.until - shared.since) > MAX(finding_length(other), finding_length(&finding))) {
            *other = finding.weight > other->weight ? finding : *other;
            return;
        }
    }
    vector_push(detection->out, finding);
}

static void examine(const struct detection *detection, struct subject subject)
{
    const struct survey *survey = detection->survey;
    scoped(surveyed_series) struct surveyed_series surveyed = {0};
    survey_series(survey, subject, &surveyed);
    bool is_cpu_total = subject.indicator == &indicators[INDICATOR_CPU] && !subject.frame;
    if (is_cpu_total)
        daily_cycle_remove(survey, detection->asked.since, &surveyed);
    scoped(vector) struct segments segments = {0};
    series_segment(&surveyed.series, &segments);
    if (segments.count < 2)
        return;
    scoped(vector) struct episodes episodes = {0};
    struct episode_rule rule = rule_for(detection, subject);
    episodes_find(&surveyed.series, &segments, survey->seconds, rule, &episodes);
    if (is_cpu_total) {
        rule.falls = true;
        rule.factor = FALL_FACTOR;
        episodes_find(&surveyed.series, &segments, survey->seconds, rule, &episodes);
    }
    vector_each (episode, &episodes) {
        struct finding finding = finding_of_episode(detection, subject, &surveyed.series, episode);
        /* A function that has doubled is plain enough in half the time. */
        double least_area =
            subject.indicator->least_area / (subject.frame && finding.after > 2 * finding.before ? 2 : 1);
        if (finding.weight < least_area || (subject.frame && finding.after < 2 * SURVEYED_SHARE))
            continue;
        if (subject.frame) {
            add_function_candidate(detection, finding);
            continue;
        }
        finding_weigh(&finding);
        vector_push(detection->out, finding);
    }
}

static double mean_cores(const struct survey *survey)
{
    double cpu_time = 0, seconds = 0;
    vector_each (track, &survey->tracks)
        if (track->subject.indicator == &indicators[INDICATOR_CPU] && !track->subject.frame &&
            *party_at(&survey->history->parties, track->subject.party)->name_key)
            cpu_time += track->sum;
    for (size_t step = 0; step < survey->steps; step++)
        seconds += survey->seconds[step];
    return seconds > 0 ? cpu_time / seconds : 0;
}

void candidates_add(const struct survey *survey, struct window asked, bool of_functions, struct findings *out)
{
    struct detection detection = {survey, asked, mean_cores(survey), out};
    if (!survey->steps || asked.since >= *vector_last(&survey->edges))
        return;
    vector_each (track, &survey->tracks) {
        const struct party *party = party_at(&survey->history->parties, track->subject.party);
        if ((track->subject.frame != 0) == of_functions && party->job_count != 1 &&
            track->sum >= track->subject.indicator->least_area)
            examine(&detection, track->subject);
    }
}

static enum tier tier_below(int64_t step)
{
    enum tier tier = TIER_FINE;
    while (tier + 1 < TIER_COUNT && tier_slot(tier + 1) < step)
        tier++;
    return tier;
}

struct error *candidate_refine_start(struct finding *finding)
{
    scoped(id_map) struct id_map programs = {0};
    party_list_programs(finding_party(finding), &programs);
    struct subject subject = finding->subject;
    while (subject.indicator && !finding->is_ramp && !finding->peer_path && finding->step > FINE_SLOT) {
        struct window around = {finding->window.since - finding->step,
                                MIN(finding->window.since + finding->step, finding->window.until)};
        enum tier tier = tier_below(finding->step);
        if (history_finest_tier(finding->history, around.since) > tier)
            return NULL;
        scoped(survey) struct survey survey = {0};
        unsigned parts = 1U << subject.indicator->source | (subject.frame ? SURVEY_FUNCTIONS : 0);
        TRY(survey_read(&survey, finding->history, (struct survey_request){around, tier, parts, &programs}));
        if (survey.steps < 2)
            return NULL;
        scoped(surveyed_series) struct surveyed_series surveyed = {0};
        survey_series(&survey, subject, &surveyed);
        struct onset onset = series_find_onset(&surveyed.series, finding->is_fall);
        if (!onset.start)
            return NULL;
        finding->window.since = interpolate_start(&survey, &surveyed.series, onset.start, onset.before, onset.after);
        finding->step = tier_slot(tier);
    }
    return NULL;
}
