/* A command line, parsed. */
#pragma once

#include "cli/analysis/query.h"
#include "cli/analysis/rows.h"
#include "cli/formats/exports.h"
#include "cli/formats/inputs.h"
#include "cli/push/stores.h"
#include "cli/render/report.h"

struct record_options {
    uint64_t frequency, repeat, pid;
    int64_t duration;    /* 0 for no end */
    struct buffer kinds; /* as fprofd takes them */
    bool takes_heap, is_exact, only_looks;
};

struct lookup_options {
    uint64_t pid;
    bool takes_addresses;
};

struct diff_options {
    VECTOR(const char *) inputs;
    const char *since, *until, *pid; /* as typed */
    int64_t ago;
    bool normalizes, is_absolute, is_tree;
};

/* An option as it was given. */
struct setting {
    const char *name, *value; /* the value is "" if it takes none */
};

struct settings {
    VECTOR_FIELDS(struct setting);
};

struct request {
    struct settings given;
    struct string_pool texts;
    VECTOR(const char *) inputs;
    int64_t now;               /* that times such as `10m` count back from */
    const char *since, *until; /* as typed */
    struct query query;
    struct trim trim;
    bool has_trim; /* whether any bound was given */
    bool wants_fine;
    bool has_sort, has_grouping, has_split, has_levels;
    struct diff_options diff;
    const struct report_format *format;
    struct screen *screen; /* if set, reports go there */
    bool no_pager;
    const struct export_format *export_format;
    const char *output;
    struct record_options record;
    struct lookup_options lookup;
    struct push_options push;
    VECTOR(const char *) debug_folders;
    VECTOR(const char *) source_folders;
    bool *left_source_out; /* if set, the result is for people who may not be allowed to read all that this user may */
    int64_t step;          /* of a timeline, or of top; 0 to choose one */
    uint64_t port;
    char **arguments;    /* what follows the options; ends with NULL */
    char **command_line; /* from the command's name on */
    bool wants_help;
};

static inline void request_cleanup(struct request *request)
{
    vector_free(&request->given);
    string_pool_free(&request->texts);
    vector_free(&request->inputs);
    vector_free(&request->record.kinds);
    vector_free(&request->debug_folders);
    vector_free(&request->source_folders);
    vector_free(&request->query.selection.conditions);
    vector_free(&request->query.splits);
    filters_cleanup(&request->query.filters);
    vector_free(&request->diff.inputs);
}

/* For a command that reads its inputs again and again. */
static inline struct error *request_hold_inputs(struct request *request)
{
    vector_each (path, &request->inputs)
        TRY(input_hold(path, &request->texts));
    vector_each (path, &request->diff.inputs)
        TRY(input_hold(path, &request->texts));
    return NULL;
}
