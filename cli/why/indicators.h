/* What `why` watches of each party, and how much each must change to matter. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "schema/model/metrics.h"

enum indicator_source {
    FROM_CPU_SAMPLES,
    FROM_WAITS,
    FROM_METRICS,
};

struct indicator {
    enum indicator_source source;
    const char *unit;   /* of its level: an amount for each second */
    const char *cause;  /* for a wait: the value of its label `cause`. Otherwise NULL */
    const char *phrase; /* for a wait: the words that follow "waits" */
    enum metric_id metric;
    double factor;       /* A change matters if the level is so many times the usual one, */
    double least_excess; /* and differs from it by this much, */
    double least_area;   /* and that difference times its seconds comes to this. */
    double quantum;      /* the amount of one sample, which is the least noise that a series can have */
    double weight;       /* of one unit of excess, against one of another indicator */
};

enum {
    INDICATOR_CPU,
    INDICATOR_MEMORY,
};

/* A row without a unit ends the table. */
extern const struct indicator indicators[];

/* For the label of a wait. NULL if waits with that cause are a program's own choice. */
const struct indicator *indicator_of_cause(const char *cause);
