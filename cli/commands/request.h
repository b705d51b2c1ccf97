/* Which samples a command reads, and how they are grouped, filtered and trimmed. Every view shares these options. */
#pragma once

#include "cli/analysis/query.h"
#include "cli/analysis/rows.h"
#include "cli/commands/paths.h"

struct request {
    struct paths inputs;
    struct paths hosts;        /* the inputs that -H gave */
    int64_t now;               /* times such as `10m` count back from this */
    const char *since, *until; /* as typed, but with an event's time in place of its name */
    const char *unknown_kind;  /* a --kind that is in no table, which a database may yet have */
    struct query query;
    struct trim trim;
    bool wants_fine, wants_own_code, wants_all_code;
    bool has_no_scratch_files; /* SQL must sort in memory */
    /* Whether the user gave the option. If not, a command may choose a default of its own. */
    bool has_trim, has_sort, has_grouping, has_split, has_levels;
};

static inline void request_cleanup(struct request *request)
{
    vector_free(&request->inputs);
    vector_free(&request->hosts);
    vector_free(&request->query.selection.conditions);
    vector_free(&request->query.splits);
    filters_cleanup(&request->query.filters);
}
