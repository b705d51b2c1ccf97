/*
 * The options that keep, cut and drop stacks. As an input is read, each frame is marked with the patterns that match
 * it. reshape.c then acts on the marks.
 */
#pragma once

#include "cli/analysis/pattern.h"
#include "common/error.h"

/* In the order in which they act. Several patterns of one kind are alternatives. */
enum filter_kind {
    FILTER_FOCUS,
    FILTER_IGNORE,
    FILTER_FROM,
    FILTER_TO,
    FILTER_HIDE,
    FILTER_SHOW,
    FILTER_IN,
    FILTER_AROUND,
    FILTER_KINDS,
};

/* Their options' names; ends with NULL. */
extern const char *const filter_names[];

struct filter {
    enum filter_kind kind;
    struct pattern pattern;
};

struct filters {
    VECTOR(struct filter) all;
    bool no_inline, no_kernel, no_native;
    uint64_t around_row;      /* of the flat view, from 1; or 0 */
    int32_t callers, callees; /* how far --around reaches */
    bool invert;
};

/* Each pattern takes one bit of a frame's marks, after this one. */
enum {
    MARK_DROPPED = 1,
    FILTERS_MAX = 63
};

struct error *filters_add(struct filters *filters, enum filter_kind kind, const char *pattern);
void filters_cleanup(struct filters *filters);

uint64_t filters_mark(const struct filters *filters, const struct code *code, const char *shown);
/* The marks that mean a match for that kind of filter, or 0 if it has no pattern. */
uint64_t filters_mask(const struct filters *filters, enum filter_kind kind);

static inline bool filters_look_at_code(const struct filters *filters)
{
    return filters->all.count || filters->no_inline || filters->no_kernel || filters->no_native;
}

/* Logs the patterns that matched nothing. It is an error if that leaves no sample. */
struct error *filters_check_matches(const struct filters *filters);
/* Logs those that match on one side of a comparison alone, as a path or a version does that a deploy has changed. */
void filters_mention_one_sided(const struct filters *filters, const struct profile *base, const struct profile *later);
