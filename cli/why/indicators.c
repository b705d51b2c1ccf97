#include "cli/why/indicators.h"

#include "schema/model/waits.h"

#define MIB (1024.0 * 1024)
#define WAIT(name, words, least, worth)                                                                                \
    .unit = "threads", .cause = (name), .phrase = (words), .factor = 2.5, .least_excess = (least), .least_area = 4,    \
    .quantum = 0.05, .weight = (worth)

const struct indicator indicators[] = {
    [INDICATOR_CPU] = {FROM_CPU_SAMPLES, "cores", .factor = 1.5, .least_excess = 0.05, .least_area = 2, .quantum = 0.01,
                       .weight = 1},
    [INDICATOR_MEMORY] = {FROM_METRICS, "bytes", .metric = METRIC_RSS, .factor = 1.3, .least_excess = 24 * MIB,
                          .quantum = 1e5, .weight = 1 / (128 * MIB)},
    {FROM_WAITS, WAIT(CAUSE_THROTTLED, "on its CPU quota", 0.1, 1)},
    {FROM_WAITS, WAIT(CAUSE_LOCK, "for locks", 0.2, 0.5)},
    {FROM_WAITS, WAIT(CAUSE_DISK, "for the disk", 0.2, 0.5)},
    {FROM_WAITS, WAIT(CAUSE_MEMORY, "for memory", 0.1, 1)},
    {FROM_WAITS, WAIT(CAUSE_NETWORK, "for the network", 0.3, 0.5)},
    {FROM_WAITS, WAIT(CAUSE_PIPE, "on pipes", 0.3, 0.25)},
    {FROM_WAITS, WAIT(CAUSE_PREEMPTED, "for a CPU", 0.3, 0.25)},
    /* This one is there even if waits are not recorded. */
    {FROM_METRICS, WAIT(CAUSE_THROTTLED, "on its CPU quota", 0.1, 0.5), .metric = METRIC_THROTTLED},
    {0},
};

const struct indicator *indicator_of_cause(const char *cause)
{
    for (const struct indicator *indicator = indicators; indicator->unit; indicator++)
        if (indicator->source == FROM_WAITS && *indicator->cause == *cause && !strcmp(indicator->cause, cause))
            return indicator;
    return NULL;
}
