#include "cli/why/finding.h"

#include <math.h>
#include <sys/param.h>

#include "schema/read/event_search.h"

#define EVENT_REACH (5 * MINUTE)
/* So that a pool of a thousand waiting threads, or a huge heap, does not outweigh all else. In cores. */
#define GREATEST_SIZE 4.0
#define FALL_WEIGHT 0.25

/* Two conditions on one key would be alternatives, and the party's own is the narrower. */
void finding_select(const struct finding *finding, struct conditions *out)
{
    party_select(finding_party(finding), out);
    size_t own_count = out->count;
    vector_each (condition, &finding->history->selection->conditions) {
        bool is_implied = false;
        for (size_t i = 0; i < own_count; i++)
            is_implied |= conditions_are_alternatives(&out->at[i], condition);
        if (!is_implied)
            vector_push(out, *condition);
    }
}

bool finding_is_all_of_home(const struct finding *finding)
{
    const struct party *party = finding_party(finding);
    vector_each (condition, &finding->history->selection->conditions)
        if (condition->subject != ON_LABEL || condition->is_negated ||
            (strcmp(condition->key.name, party->home_key) != 0 && strcmp(condition->key.name, "host") != 0))
            return false;
    return party->home_party && party_at(&finding->history->parties, party->home_party)->job_count == 1;
}

void finding_weigh(struct finding *finding)
{
    const struct indicator *indicator = finding->subject.indicator;
    double seconds = (double)finding_length(finding) / SECOND;
    if (!indicator) {
        finding->weight = GREATEST_SIZE * MAX(seconds, 60);
        return;
    }
    double size = fabs(finding->after - finding->before) * indicator->weight;
    size = finding_is_of_cpu(finding) ? size : MIN(size, GREATEST_SIZE * (indicator->cause ? indicator->weight : 1));
    finding->weight = size * seconds * (finding->is_fall ? FALL_WEIGHT : finding->is_ramp ? 0.5 : 1);
}

static int compare_findings(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->window.since, b->window.since);
}

void findings_prune_and_sort(struct findings *findings)
{
    size_t kept = 0;
    vector_each (finding, findings)
        if (!finding->is_dropped)
            findings->at[kept++] = *finding;
    findings->count = kept;
    vector_sort(findings, compare_findings);
}

/* The start is known only to within a step. */
static int64_t latest_cause(const struct finding *finding)
{
    return finding->window.since + finding->step;
}

int64_t finding_event_time(const struct finding *finding, const struct event *event)
{
    return event_last_time(event) <= latest_cause(finding) ? event_last_time(event) : event->window.since;
}

bool finding_follows(const struct finding *finding, const struct event *event)
{
    const struct party *party = finding_party(finding);
    int64_t time = finding_event_time(finding, event);
    if (time > latest_cause(finding) || time < finding->window.since - MAX(EVENT_REACH, finding->step) ||
        strcmp(event->host, party->host) != 0)
        return false;
    if (event_is_host_wide(event))
        return true;
    return *party->home ? party_home_has(party, event->labels) : !strcmp(event->program, party_program(party));
}

const struct event *finding_event(const struct finding *finding, const char *type)
{
    const struct event *latest = NULL;
    vector_each (event, &finding->history->events)
        latest = !strcmp(event->type, type) && finding_follows(finding, event) ? event : latest;
    return latest;
}
