#include "cli/why/folding.h"

#include <math.h>
#include <sys/param.h>

#include "schema/model/waits.h"

enum {
    LONGEST_GAP = 3 /* steps, within one finding */
};

/* Of two findings of one party at one time, the one that comes first here is taken for the cause. */
enum precedence {
    OF_CRASH,
    OF_GROWN_CPU,
    OF_THROTTLING,
    OF_SLOW_RESOURCE,
    OF_LOCKS,
    OF_FUNCTION_SHARE,
    OF_PREEMPTION,
    OF_FALLEN_CPU,
    OF_MEMORY,
};

static bool waits_for(const struct finding *finding, const char *cause)
{
    return finding->type == FINDING_WAIT && !strcmp(finding->subject.indicator->cause, cause);
}

static enum precedence precedence_of(const struct finding *finding)
{
    switch (finding->type) {
    case FINDING_CRASH:
        return OF_CRASH;
    case FINDING_MEMORY:
        return OF_MEMORY;
    case FINDING_WAIT:
        return waits_for(finding, CAUSE_THROTTLED)   ? OF_THROTTLING
               : waits_for(finding, CAUSE_LOCK)      ? OF_LOCKS
               : waits_for(finding, CAUSE_PREEMPTED) ? OF_PREEMPTION
                                                     : OF_SLOW_RESOURCE;
    default:
        return finding->is_fall                                     ? OF_FALLEN_CPU
               : finding->is_of_function || finding->is_beside_load ? OF_FUNCTION_SHARE
                                                                    : OF_GROWN_CPU;
    }
}

/* Whether the effect began with the cause or soon after, and did not long outlast it, as far as steps can tell. */
static bool accompanies(const struct finding *cause, const struct finding *effect)
{
    int64_t slack = 2 * MAX(cause->step, effect->step), delay = effect->window.since - cause->window.since;
    if (effect->window.since > cause->window.until + slack ||
        effect->window.until > cause->window.until + MAX(2 * slack, finding_length(cause)))
        return false;
    if (cause->is_ramp || effect->is_ramp)
        return delay >= -MAX(slack, finding_length(effect) / 2);
    return delay >= -slack && (cause->type == FINDING_CRASH || delay <= MAX(slack, finding_length(effect)));
}

static bool is_same_party(const struct finding *a, const struct finding *b)
{
    return a->history == b->history && a->subject.party == b->subject.party;
}

static bool is_within_home(const struct finding *a, const struct finding *b)
{
    return is_same_party(a, b) || (a->history == b->history && parties_share_home(finding_party(a), finding_party(b)));
}

static bool is_of_whole_home(const struct finding *finding)
{
    return !*finding_party(finding)->name_key;
}

static bool explains_half_of(const struct finding *part, const struct finding *whole)
{
    return 2 * fabs(part->after - part->before) >= fabs(whole->after - whole->before);
}

/* A little more CPU does not explain much waiting, unless that is for a CPU. */
static bool is_too_slight(const struct finding *cause, const struct finding *effect)
{
    enum precedence sort = precedence_of(effect);
    return (sort == OF_SLOW_RESOURCE || sort == OF_LOCKS) && cause->type != FINDING_NEW &&
           cause->after < 2 * cause->before && effect->weight > 4 * cause->weight;
}

static bool causes_in_own_home(const struct finding *cause, const struct finding *effect)
{
    enum precedence first = precedence_of(cause), second = precedence_of(effect);
    if (second == OF_CRASH || (first == OF_GROWN_CPU && is_too_slight(cause, effect)))
        return false;
    /* A leak is worth telling beside anything else. */
    if (second == OF_MEMORY && first != OF_MEMORY)
        return cause->type == FINDING_NEW;
    /* If both a job and its whole home changed, the job is reported if it explains at least half of the change. */
    if (first == second && is_of_whole_home(effect) && !is_of_whole_home(cause))
        return explains_half_of(cause, effect);
    if (first == second && is_of_whole_home(cause) && !is_of_whole_home(effect))
        return !explains_half_of(effect, cause);
    /* A quota is the whole home's. */
    bool is_shared =
        first == OF_THROTTLING || second == OF_THROTTLING || is_of_whole_home(effect) || is_of_whole_home(cause);
    return (is_shared || is_same_party(cause, effect)) && (first < second || (first == second && cause < effect));
}

static void fold_within_homes(struct findings *findings)
{
    for (enum precedence turn = OF_CRASH; turn <= OF_MEMORY; turn++) {
        vector_each (cause, findings) {
            if (precedence_of(cause) != turn)
                continue;
            vector_each (effect, findings) {
                if (cause->is_dropped || effect->is_dropped || cause == effect || !is_within_home(cause, effect) ||
                    !accompanies(cause, effect) || !causes_in_own_home(cause, effect))
                    continue;
                if (effect->type == FINDING_WAIT && precedence_of(effect) != turn)
                    cause->effects |= 1U << (effect->subject.indicator - indicators);
                cause->weight = MAX(cause->weight, effect->weight);
                effect->is_dropped = true;
            }
        }
    }
}

/* A thread that is pushed off its CPU holds its locks and its peers for longer. */
static void drop_with_followers(struct findings *findings, struct finding *cause, struct finding *victim)
{
    vector_each (other, findings) {
        if (other->is_dropped || !is_same_party(other, victim) || !accompanies(cause, other) ||
            (other->type != FINDING_WAIT && !other->is_fall && !other->is_of_function) ||
            waits_for(other, CAUSE_THROTTLED))
            continue;
        cause->weight = MAX(cause->weight, other->weight);
        other->is_dropped = true;
    }
}

static void fold_victims(struct findings *findings)
{
    vector_each (cause, findings) {
        vector_each (victim, findings) {
            if (precedence_of(cause) != OF_GROWN_CPU || cause->is_dropped || victim->is_dropped ||
                !waits_for(victim, CAUSE_PREEMPTED) || is_same_party(cause, victim) ||
                cause->history != victim->history || finding_party(cause)->host != finding_party(victim)->host ||
                !accompanies(cause, victim))
                continue;
            cause->victims++;
            drop_with_followers(findings, cause, victim);
        }
    }
}

static bool is_repeat(const struct finding *a, const struct finding *b)
{
    const char *one = a->culprit.name, *other = b->culprit.name;
    return is_same_party(a, b) && a->type == b->type && a->subject.indicator == b->subject.indicator &&
           a->is_fall == b->is_fall && (!a->death || !strcmp(a->death->type, b->death->type)) && !a->peer_path &&
           !b->peer_path && (!one || !other || !strcmp(one, other));
}

static void fold_repeats(struct findings *findings)
{
    vector_each (weightiest, findings) {
        for (struct finding *other = weightiest + 1; !weightiest->is_dropped && other <= vector_last(findings);
             other++) {
            if (other->is_dropped || !is_repeat(weightiest, other))
                continue;
            struct window shared = window_overlap(weightiest->window, other->window);
            /* Waits are sampled in bursts, so one episode may show as several. */
            if (shared.since - shared.until <= LONGEST_GAP * weightiest->step && !other->death) {
                weightiest->window = window_join(weightiest->window, other->window);
                weightiest->goes_on |= other->goes_on;
            } else {
                weightiest->repeats++;
            }
            other->is_dropped = true;
        }
    }
}

void findings_fold(struct findings *findings)
{
    findings_prune_and_sort(findings);
    fold_victims(findings);
    fold_within_homes(findings);
    findings_prune_and_sort(findings);
    fold_repeats(findings);
    findings_prune_and_sort(findings);
}
