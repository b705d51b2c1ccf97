/* --kind: what the samples measure. */
#pragma once

#include "schema/model.h"

struct kind {
    const char *name;
    enum sample_kind stored;
    const char *unit;        /* of `self` and `total` in JSON and CSV */
    const char *weighs;      /* for people */
    const char *weight_unit; /* as pprof, OTLP and speedscope spell it */
};

/* The first is the default; a row without a name ends the table. */
extern const struct kind kinds[];
