/* Chooses what a comparison measures: cost per run, a rate, an amount or a share. */
#pragma once

#include "cli/analysis/diff.h"
#include "cli/commands/base_options.h"
#include "cli/commands/pipeline.h"

/* How one side's samples were taken. */
struct sampling {
    bool has_foreign_input;
    uint32_t runs;       /* 0 unless the side is nothing but whole recordings of commands */
    int64_t heap_period; /* bytes for each sample of allocations; 0 if all were taken */
    struct id_map boots; /* a hash of each boot in its databases, but for those that `record` made */
};

static inline void sampling_cleanup(struct sampling *sampling)
{
    id_map_free(&sampling->boots);
}

struct diff_side {
    struct pipeline *pipeline;
    struct sampling sampling;
};

/* The pipeline must be open, and not yet read. `out` starts zeroed. */
struct error *sampling_read(const struct pipeline *pipeline, struct sampling *out);
/* Whether both have history of one boot, as a database and a copy of it do. */
bool sampling_shares_history(const struct sampling *a, const struct sampling *b);
/* Starts `diff`, once both sides are read. It says so if the measure may not be the one that was meant. */
struct error *diff_measure_choose(struct diff *diff, const struct base_options *options, struct diff_side base,
                                  struct diff_side later);
