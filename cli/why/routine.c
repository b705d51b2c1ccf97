#include "cli/why/routine.h"

#include <math.h>
#include <sys/param.h>

#include "schema/read/event_search.h"

#define WEEK (7 * DAY)
#define LONGEST_COMPARED (12 * HOUR)
#define LONGEST_WARM_UP (5 * MINUTE)
#define LIKE_EXCESS 0.6     /* of the candidate's, which an earlier day must have had */
#define VISIBLE_EXCESS 0.15 /* of the level, which it must come to in that day's longer steps */

enum likeness {
    UNKNOWN,
    ALIKE,
    UNLIKE,
};

/* A job may get a new unit or container for each run. */
static void add_namesakes(const struct survey *survey, const struct finding *finding, double *amounts)
{
    const struct parties *parties = &survey->history->parties;
    const struct party *own = finding_party(finding);
    for (uint32_t id = 1; finding->type == FINDING_NEW && *own->name && id <= parties->count; id++) {
        const struct party *other = party_at(parties, id);
        if (other != own && other->name == own->name && other->host == own->host)
            survey_add_amounts(survey, (struct subject){id, finding->subject.indicator, 0}, amounts);
    }
}

/* Looks for a stretch that is as long as the candidate and nearly as far out, with room for it to straddle steps. */
static enum likeness compare_with_day(const struct survey *survey, const struct finding *finding, struct window around,
                                      int64_t length)
{
    if (!survey->steps || history_seconds(survey->history, around) * SECOND < (double)(around.until - around.since) / 2)
        return UNKNOWN;
    scoped(surveyed_series) struct surveyed_series day = {0};
    survey_series(survey, finding->subject, &day);
    add_namesakes(survey, finding, day.amounts);
    enum likeness likeness = UNKNOWN;
    size_t last = survey_step_at(survey, around.until - 1);
    for (size_t start = survey_step_at(survey, around.since), end = start + 1; start <= last; start++) {
        int64_t step = survey->edges.at[start + 1] - survey->edges.at[start];
        while (end <= last && survey->edges.at[end] - survey->edges.at[start] < length + step)
            end++;
        struct segment part = series_part(&day.series, start, end);
        double dilution = MIN((double)length / (double)(survey->edges.at[end] - survey->edges.at[start]), 1);
        double wanted = LIKE_EXCESS * dilution * fabs(finding->after - finding->before);
        double excess = (segment_level(part) - finding->before) * (finding->is_fall ? -1 : 1);
        if (part.exposure > 0 && (wanted >= VISIBLE_EXCESS * finding->before || dilution > 0.5))
            likeness = excess >= wanted ? ALIKE : UNLIKE;
        if (likeness == ALIKE || end > last)
            break;
    }
    return likeness;
}

static struct error *judge_day(const struct survey *survey, const struct finding *finding, int days_back,
                               enum likeness *out)
{
    int64_t length = MIN(finding->core.until - finding->core.since, LONGEST_COMPARED);
    int64_t start = finding->core.since - days_back * DAY;
    struct window around = {start - DAILY_TOLERANCE, start + length + DAILY_TOLERANCE};
    if (survey->edges.at[0] <= MAX(around.since, survey->history->stored.since)) {
        *out = compare_with_day(survey, finding, around, length);
        return NULL;
    }
    scoped(id_map) struct id_map programs = {0};
    party_list_programs(finding_party(finding), &programs);
    struct survey_request request = {around,
                                     length < 10 * MINUTE && !finding->subject.frame ? TIER_MINUTE : TIER_TEN_MINUTES,
                                     1U << finding->subject.indicator->source, &programs};
    request.parts |= finding->subject.frame ? SURVEY_FUNCTIONS : 0;
    scoped(survey) struct survey day = {0};
    TRY(survey_read(&day, survey->history, request));
    *out = compare_with_day(&day, finding, around, length);
    return NULL;
}

/* It is routine if it happened a week ago, or on half of the days that can tell. */
static struct error *drop_if_daily(const struct survey *survey, struct finding *finding)
{
    int alike = 0, unlike = 0;
    /* It stops once the days that are left cannot turn the vote. */
    for (int days_back = EARLIER_DAYS; days_back > 0 && abs(alike - unlike) <= days_back; days_back--) {
        enum likeness likeness = UNKNOWN;
        TRY(judge_day(survey, finding, days_back, &likeness));
        alike += likeness == ALIKE;
        unlike += likeness == UNLIKE;
        if (likeness == ALIKE && days_back * DAY == WEEK)
            break;
    }
    finding->is_dropped = alike && alike >= unlike;
    return NULL;
}

struct error *routine_drop_daily(const struct survey *survey, struct findings *candidates)
{
    vector_each (finding, candidates)
        if (!finding->is_dropped)
            TRY(drop_if_daily(survey, finding));
    return NULL;
}

static bool begins_at(const struct finding *finding, const char *type)
{
    const struct event *event = finding_event(finding, type);
    return event && finding->window.since - finding_event_time(finding, event) <= finding->step + 2 * FINE_SLOT;
}

/* Long steps hide how long it lasted, but not how much it took. */
static bool is_brief(const struct finding *finding)
{
    double length = (double)finding_length(finding);
    double ample_excess = finding->subject.frame ? 1 : MAX(finding->before, 1);
    return length <= LONGEST_WARM_UP ||
           (finding_length(finding) <= 2 * finding->step &&
            fabs(finding->after - finding->before) * length <= ample_excess * LONGEST_WARM_UP);
}

/* What a second deploy ended was no warm-up, but was rolled back. */
static bool is_warm_up(const struct finding *finding)
{
    struct finding aftermath = *finding;
    aftermath.window.since = finding->window.until;
    const struct event *last = finding_event(&aftermath, EVENT_DEPLOY);
    bool was_rolled_back = last && event_last_time(last) > finding->window.since + finding->step;
    return finding->type != FINDING_NEW && !finding->goes_on && !was_rolled_back && is_brief(finding) &&
           (begins_at(finding, EVENT_DEPLOY) || begins_at(finding, EVENT_START) || begins_at(finding, EVENT_BOOT));
}

void routine_drop_warm_ups(struct findings *candidates)
{
    vector_each (finding, candidates)
        finding->is_dropped |= is_warm_up(finding);
}
