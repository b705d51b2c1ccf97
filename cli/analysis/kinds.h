/* --kind: what the samples measure. */
#pragma once

#include "schema/model.h"

#define SAMPLES_UNIT "samples"

struct kind {
    const char *name;
    enum sample_kind stored;
    const char *unit;        /* of `self` and `total` in JSON and CSV */
    const char *weighs;      /* for people */
    const char *weight_unit; /* as pprof, OTLP and speedscope spell it */
};

/* The first is the default; a row without a name ends the table. */
extern const struct kind kinds[];

/* If not, it is one that a foreign file brought, which counts bytes or cycles, say. */
static inline bool kind_counts_samples(const struct kind *kind)
{
    return !strcmp(kind->unit, SAMPLES_UNIT);
}
