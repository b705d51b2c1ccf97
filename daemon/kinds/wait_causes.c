#include "daemon/kinds/wait_causes.h"

#include <fnmatch.h>
#include <sys/param.h>

#include "common/text.h"
#include "daemon/kinds/wait_rules.h"
#include "schema/model/waits.h"

enum {
    PROGRAM_FRAMES_MAX = 16, /* A function that lies further out says nothing about the wait. */
    CACHED_MAX = 1 << 16,
    NO_RULE = UINT8_MAX,
};

/* What one location says. */
union verdict {
    struct {
        uint8_t rule, origin;
        bool is_in_python, is_known;
    };
    uint32_t word;
};

static bool fits_place(enum rule_place place, enum origin origin, const char *file)
{
    if (place == IN_KERNEL || place == AS_POLL)
        return origin == ORIGIN_KERNEL;
    if (place != AS_LAST_SCRIPT)
        return origin != ORIGIN_KERNEL;
    /* A program may well have a `worker` or a `wait` of its own. */
    return origin == ORIGIN_INTERPRETED &&
           !fnmatch("*/@(threading|futures/thread|multiprocessing/pool).py", file, FNM_EXTMATCH);
}

static bool fits_any(const char *globs, const char *name)
{
    scoped(memory) char *copy = xstrdup(globs);
    for (char *rest = copy; rest;)
        if (!fnmatch(strsep(&rest, " "), name, 0))
            return true;
    return false;
}

static void judge_function(void *context, enum origin origin, const char *module, const char *function,
                           const char *file)
{
    union verdict *verdict = context;
    verdict->origin = (uint8_t)origin;
    verdict->is_in_python =
        origin == ORIGIN_NATIVE && (text_starts_with(module, "python") || text_starts_with(module, "libpython"));
    for (size_t rule = 0; rule < MIN(verdict->rule, wait_rule_count); rule++)
        if (fits_place(wait_rules[rule].place, origin, file) && fits_any(wait_rules[rule].globs, function))
            verdict->rule = (uint8_t)rule;
}

static union verdict judge_location(struct wait_causes *causes, struct store_writer *store, uint32_t location)
{
    union verdict verdict = {.word = id_map_get(&causes->verdict_of_location, location)};
    if (verdict.is_known)
        return verdict;
    verdict = (union verdict){{NO_RULE, ORIGIN_MARKER, .is_known = true}};
    store_visit_functions(store, location, judge_function, &verdict);
    if (causes->verdict_of_location.count == CACHED_MAX)
        id_map_clear(&causes->verdict_of_location);
    id_map_set(&causes->verdict_of_location, location, verdict.word);
    return verdict;
}

static bool is_at(uint8_t rule, enum rule_place place)
{
    return rule != NO_RULE && wait_rules[rule].place == place;
}

/* NULL if no rule fits. */
static const struct wait_rule *find_rule(struct wait_causes *causes, struct store_writer *store,
                                         const struct new_sample *sample)
{
    /* A stripped CPython has no name for take_gil, but it waits for a condition variable nowhere else. */
    static const struct wait_rule gil = {CAUSE_LOCK, .place = IN_PROGRAM};
    uint8_t best = NO_RULE, of_callee = NO_RULE;
    unsigned program_frames = 0, script_frames = 0;
    for (size_t i = sample->stack->depth; i-- && program_frames < PROGRAM_FRAMES_MAX;) {
        union verdict verdict = judge_location(causes, store, sample->locations[i]);
        if (verdict.is_in_python && is_at(of_callee, AS_CONDITION))
            return &gil;
        if (!script_frames || !is_at(verdict.rule, AS_LAST_SCRIPT))
            best = MIN(best, verdict.rule);
        of_callee = verdict.rule;
        program_frames += verdict.origin != ORIGIN_KERNEL;
        script_frames += verdict.origin == ORIGIN_INTERPRETED;
    }
    return best == NO_RULE ? NULL : &wait_rules[best];
}

/* For a wait that the kernel counts as one for I/O. */
static bool overrules_disk(const struct wait_rule *rule)
{
    /* Swapping and reclaim wait for the disk, but more memory is the cure. */
    if (!strcmp(rule->cause, CAUSE_MEMORY))
        return true;
    /* An event loop on io_uring counts so whenever it has a request out, even one to accept a connection. */
    return rule->place == IN_KERNEL && !strcmp(rule->cause, CAUSE_IDLE);
}

const char *wait_cause(struct wait_causes *causes, struct store_writer *store, enum wait_reason reason,
                       const struct new_sample *sample)
{
    static const char *const by_reason[REASON_COUNT] = {
        [REASON_SLEEPING] = CAUSE_OTHER,      [REASON_POLLING_SOCKET] = CAUSE_NETWORK,
        [REASON_POLLING_PIPE] = CAUSE_PIPE,   [REASON_POLLING_NOTHING] = CAUSE_TIMER,
        [REASON_DISK] = CAUSE_DISK,           [REASON_STOPPED] = CAUSE_STOPPED,
        [REASON_PREEMPTED] = CAUSE_PREEMPTED, [REASON_THROTTLED] = CAUSE_THROTTLED,
    };
    const struct wait_rule *rule = reason < REASON_STOPPED ? find_rule(causes, store, sample) : NULL;
    bool rule_decides =
        rule && (reason == REASON_SLEEPING || (reason == REASON_DISK ? overrules_disk(rule) : rule->place != AS_POLL));
    return rule_decides ? rule->cause : by_reason[reason];
}

void wait_causes_cleanup(struct wait_causes *causes)
{
    id_map_free(&causes->verdict_of_location);
}
