/* Sets each run of a command against the runs of its base that met the same conditions. */
#pragma once

#include <stdint.h>

#include "common/vector.h"

/* When each run began, in rising order. */
struct run_starts {
    VECTOR_FIELDS(double);
};

/* What one of the base's runs adds to the counterpart of a later run. A pair's weights add up to 1. */
struct run_share {
    uint32_t later_run, base_run;
    double weight;
};

struct run_pairs {
    uint32_t count; /* one for each later run */
    VECTOR(struct run_share) shares;
};

void run_pairs_in_order(uint32_t runs, struct run_pairs *out);
/* Makes no pairs unless most runs of the two sides ran at the same time. Each side has two runs or more. */
void run_pairs_by_time(const struct run_starts *base, const struct run_starts *later, struct run_pairs *out);
/* Takes a cost for each run, and returns the growth in each pair. The caller frees it. */
double *run_pairs_subtract(const struct run_pairs *pairs, const double *base_costs, const double *later_costs);
void run_pairs_cleanup(struct run_pairs *pairs);
