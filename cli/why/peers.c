#include "cli/why/peers.h"

#include <sys/param.h>

#include "cli/why/culprit.h"

enum {
    FEWEST_HOSTS = 3 /* With two, there is no telling which one is odd. */
};

void peers_cleanup(struct peers *peers)
{
    vector_free(&peers->levels);
}

void peers_add(struct peers *peers, const struct survey *survey, struct window asked)
{
    if (!survey->steps || asked.since >= *vector_last(&survey->edges))
        return;
    vector_each (track, &survey->tracks) {
        struct subject subject = track->subject;
        if (subject.indicator != &indicators[INDICATOR_CPU] || subject.frame ||
            !*party_at(&survey->history->parties, subject.party)->name_key)
            continue;
        /* A party that runs is compared in every indicator, also where it has nothing. */
        for (subject.indicator = indicators; subject.indicator->unit; subject.indicator++) {
            scoped(surveyed_series) struct surveyed_series surveyed = {0};
            survey_series(survey, subject, &surveyed);
            struct segment part = series_part(&surveyed.series, survey_step_at(survey, asked.since), survey->steps);
            struct window window = survey_window(survey, part);
            if (part.exposure > 0)
                vector_push(&peers->levels, {FINDING_LOAD, survey->history, subject, window, window, window, FINE_SLOT,
                                             .after = segment_level(part), .goes_on = true});
        }
    }
}

static int compare_subjects(const struct finding *a, const struct finding *b)
{
    uint64_t one = party_identity(finding_party(a)), other = party_identity(finding_party(b));
    return one != other ? COMPARE(one, other) : COMPARE(a->subject.indicator, b->subject.indicator);
}

static int compare_levels(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    int by_subject = compare_subjects(a, b);
    return by_subject ? by_subject : COMPARE(b->after, a->after);
}

static bool has_finding(const struct finding *odd, const struct findings *findings)
{
    vector_each (other, findings)
        if (other->history == odd->history && other->subject.party == odd->subject.party &&
            other->subject.indicator == odd->subject.indicator)
            return true;
    return false;
}

/* Two files of one host are no peers. */
static size_t count_hosts(const struct finding *group, size_t count)
{
    scoped(string_pool) struct string_pool hosts = {0};
    for (size_t i = 0; i < count; i++)
        string_pool_intern(&hosts, finding_party(&group[i])->host);
    return hosts.texts.count;
}

/* The group is in falling order. */
static struct error *examine_group(const struct finding *group, size_t count, struct findings *out)
{
    struct finding odd = group[0];
    const struct finding *typical = &group[(count + 1) / 2];
    const struct indicator *indicator = odd.subject.indicator;
    double excess = odd.after - group[1].after;
    if (odd.after < indicator->factor * group[1].after || excess < indicator->least_excess ||
        excess * history_seconds(odd.history, odd.window) < indicator->least_area || has_finding(&odd, out))
        return NULL;
    odd.type = finding_is_of_cpu(&odd) ? FINDING_LOAD : indicator->cause ? FINDING_WAIT : FINDING_MEMORY;
    odd.before = typical->after;
    odd.base = typical->window;
    odd.peer_path = typical->history->path;
    finding_weigh(&odd);
    TRY(culprit_classify(&odd, typical));
    vector_push(out, odd);
    return NULL;
}

struct error *peers_find(struct peers *peers, struct findings *out)
{
    vector_sort(&peers->levels, compare_levels);
    const struct finding *levels = peers->levels.at;
    for (size_t first = 0, end; first < peers->levels.count; first = end) {
        for (end = first + 1; end < peers->levels.count && !compare_subjects(&levels[first], &levels[end]);)
            end++;
        if (count_hosts(&levels[first], end - first) >= FEWEST_HOSTS)
            TRY(examine_group(&levels[first], end - first, out));
    }
    return NULL;
}
