#include "cli/why/why.h"

#include <math.h>
#include <sys/param.h>

#include "cli/why/candidates.h"
#include "cli/why/crashes.h"
#include "cli/why/culprit.h"
#include "cli/why/folding.h"
#include "cli/why/peers.h"
#include "cli/why/routine.h"

#define NOTHING_SAMPLED "nothing was sampled in that window; `fprofctl status` shows what is stored"

#define DEFAULT_LENGTH HOUR
/* A slot's time to read grows as the square root of its samples. These keep a survey near a tenth of a second. */
#define TOTALS_BUDGET 100000.0
#define DETAIL_BUDGET 30000.0

enum {
    STEPS_MAX = 2200,
    FEWEST_STEPS = 12,
    CLASSIFIED_PER_SHOWN = 3, /* Some will be dropped, or folded into others. */
};

void why_cleanup(struct why *why)
{
    vector_each (history, &why->histories) {
        history_cleanup(*history);
        free(*history);
    }
    vector_free(&why->histories);
    vector_free(&why->findings);
}

/* A long window has each earlier day within its own survey. */
static struct window with_time_before(struct window asked)
{
    int64_t length = asked.until - asked.since;
    int64_t reach = length >= DAY ? EARLIER_DAYS * DAY + DAILY_TOLERANCE : MAX(length, HOUR);
    return (struct window){MAX(asked.since - reach, 0), asked.until};
}

static struct window close_window(struct window window, struct window stored)
{
    window.until = MIN(window.until, stored.until);
    window.since = window.since == INT64_MIN ? window.until - DEFAULT_LENGTH : window.since;
    return window_overlap(window, stored);
}

void why_list_parts(struct window asked, int64_t now, bool wants_fine, struct history_parts *out)
{
    asked = close_window(asked, (struct window){0, now});
    if (asked.since >= asked.until)
        return;
    int64_t length = asked.until - asked.since;
    vector_push(out, {with_time_before(asked),
                      wants_fine          ? TIER_FINE
                      : length >= DAY     ? TIER_HOUR
                      : length > 3 * HOUR ? TIER_TEN_MINUTES
                                          : TIER_MINUTE,
                      .is_fine_if_small = length <= 3 * HOUR});
    for (int days = 1; days <= EARLIER_DAYS && length < DAY; days++)
        vector_push(out, {{asked.since - days * DAY - DAILY_TOLERANCE, asked.until - days * DAY + DAILY_TOLERANCE},
                          .finest = TIER_TEN_MINUTES});
}

/* The finest tier whose slots are few and small enough. */
static enum tier choose_tier(struct window window, double samples, double budget)
{
    double length = (double)(window.until - window.since);
    enum tier tier = TIER_FINE;
    for (; tier + 1 < TIER_COUNT && length / (double)tier_slot(tier + 1) >= FEWEST_STEPS; tier++) {
        double steps = length / (double)tier_slot(tier);
        if (steps <= STEPS_MAX && steps * samples <= budget * budget)
            break;
    }
    return tier;
}

static struct error *add_candidates(const struct survey *survey, struct window asked, bool of_functions,
                                    struct findings *out)
{
    scoped(vector) struct findings found = {0};
    candidates_add(survey, asked, of_functions, &found);
    routine_drop_warm_ups(&found);
    TRY(routine_drop_daily(survey, &found));
    vector_each (finding, &found)
        if (!finding->is_dropped)
            vector_push(out, *finding);
    return NULL;
}

static struct error *examine_part(struct why *why, struct history *history, struct survey_request request,
                                  struct peers *peers)
{
    scoped(survey) struct survey survey = {0};
    TRY(survey_read(&survey, history, request));
    if (peers)
        peers_add(peers, &survey, why->asked);
    return add_candidates(&survey, why->asked, request.parts & SURVEY_FUNCTIONS, &why->findings);
}

static struct error *examine(struct why *why, struct history *history, bool wants_fine, struct peers *peers)
{
    struct window window = with_time_before(why->asked);
    TRY(store_select_events(history->database.store, window, &history->selection->conditions, &history->events));
    crashes_add(history, why->asked, &why->findings);
    struct window stored = window_overlap(window, history->stored);
    if (stored.since >= stored.until)
        return NULL;
    double samples = (double)store_count_samples(
        history->database.store, &(struct store_query){{{KIND_CPU, KIND_OFFCPU}}, stored, .coarsest = TIER_DAY});
    enum tier for_totals = choose_tier(stored, samples, wants_fine ? INFINITY : TOTALS_BUDGET);
    enum tier for_detail = choose_tier(stored, samples, wants_fine ? INFINITY : DETAIL_BUDGET);
    TRY(examine_part(why, history,
                     (struct survey_request){window, for_totals, .parts = SURVEY_CPU | SURVEY_WAITS | SURVEY_METRICS},
                     peers));
    return examine_part(why, history,
                        (struct survey_request){window, for_detail, .parts = SURVEY_CPU | SURVEY_FUNCTIONS}, NULL);
}

static bool has_several_hosts(const struct why *why)
{
    const char *first = NULL;
    vector_each (history, &why->histories) {
        vector_each (party, &(*history)->parties) {
            first = first ? first : party->host;
            if (strcmp(first, party->host) != 0)
                return true;
        }
    }
    return false;
}

static struct error *open_histories(struct why *why, const struct why_request *request)
{
    struct window stored = NO_TIME;
    for (size_t i = 0; i < request->path_count; i++) {
        vector_push(&why->histories, xcalloc(1, sizeof(struct history)));
        TRY(history_open(*vector_last(&why->histories), request->paths[i], request->selection));
        stored = window_join(stored, (*vector_last(&why->histories))->stored);
    }
    why->asked = stored.since < stored.until ? close_window(request->selection->window, stored) : NO_TIME;
    if (why->asked.since >= why->asked.until)
        return error_new(NOTHING_SAMPLED);
    why->earlier = (struct window){MAX(with_time_before(why->asked).since, stored.since), why->asked.since};
    return NULL;
}

/* A second read of a stretch has nothing to add to the notes of the first. */
static struct error *quietly(struct error *(*step)(struct finding *), struct finding *finding)
{
    log_mute(true);
    struct error *error = step(finding);
    log_mute(false);
    return error;
}

static struct error *classify_alone(struct finding *finding)
{
    return culprit_classify(finding, finding);
}

/* Classifying a finding takes two more reads, so those that are too light to be shown are only counted. */
static struct error *classify(struct why *why, size_t most)
{
    findings_prune_and_sort(&why->findings);
    size_t standing = 0;
    vector_each (finding, &why->findings) {
        if (finding_is_of_cpu(finding) && standing >= most) {
            finding->is_dropped = true;
            why->omitted += !finding->subject.frame;
            continue;
        }
        TRY(quietly(classify_alone, finding));
        standing += finding_is_of_cpu(finding) && !finding->is_dropped;
    }
    return NULL;
}

/* What a deploy brought cannot have begun before it. */
static void start_at_deploy(struct finding *finding)
{
    const struct event *deploy = finding->type == FINDING_CRASH ? NULL : finding_event(finding, EVENT_DEPLOY);
    int64_t time = deploy ? finding_event_time(finding, deploy) : INT64_MIN;
    if (time > finding->window.since && time < finding->window.until && finding->step <= MINUTE)
        finding->window.since = time;
}

struct error *why_find(struct why *why, const struct why_request *request)
{
    TRY(open_histories(why, request));
    scoped(peers) struct peers peers = {0};
    bool has_parties = false;
    vector_each (history, &why->histories) {
        TRY(examine(why, *history, request->wants_fine, &peers));
        has_parties |= (*history)->parties.count > 0;
    }
    if (!has_parties && !request->selection->conditions.count)
        return error_new(NOTHING_SAMPLED);
    if (!has_parties)
        return error_new("nothing in that window matches the selection; `fprofctl ps` shows what ran");
    why->has_several_hosts = has_several_hosts(why);
    TRY(classify(why, MIN(request->limit, SIZE_MAX / CLASSIFIED_PER_SHOWN) * CLASSIFIED_PER_SHOWN));
    findings_prune_and_sort(&why->findings);
    if (why->has_several_hosts)
        TRY(peers_find(&peers, &why->findings));
    findings_fold(&why->findings);
    size_t shown = MIN(why->findings.count, request->limit);
    why->omitted += why->findings.count - shown;
    why->findings.count = shown;
    vector_each (finding, &why->findings) {
        TRY(candidate_refine_start(finding));
        start_at_deploy(finding);
        TRY(quietly(culprit_locate, finding));
    }
    return NULL;
}
