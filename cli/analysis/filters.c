#include "cli/analysis/filters.h"

const char *const filter_names[] = {"focus", "ignore", "from", "to", "hide", "show", "in", "around", NULL};

struct error *filters_add(struct filters *filters, enum filter_kind kind, const char *pattern)
{
    if (filters->all.count == FILTERS_MAX)
        return error_new("more than %d patterns; join some with |", FILTERS_MAX);
    vector_push(&filters->all, {kind, pattern_new(pattern)});
    return NULL;
}

void filters_cleanup(struct filters *filters)
{
    vector_each (filter, &filters->all)
        pattern_cleanup(&filter->pattern);
    vector_free(&filters->all);
}

static uint64_t as_marks(const struct filters *filters, const struct filter *filter, unsigned match)
{
    return (uint64_t)match << (1 + 2 * (filter - filters->all.at));
}

uint64_t filters_mark(const struct filters *filters, const struct code *code, const char *shown)
{
    enum origin origin = code->module->origin;
    bool is_dropped = (filters->no_inline && code->is_inlined) || (filters->no_kernel && origin == ORIGIN_KERNEL) ||
                      (filters->no_native && (origin == ORIGIN_NATIVE || origin == ORIGIN_KERNEL));
    uint64_t marks = is_dropped ? MARK_DROPPED : 0;
    vector_each (filter, &filters->all)
        marks |= as_marks(filters, filter, pattern_try(&filter->pattern, code, shown));
    return marks;
}

uint64_t filters_mask(const struct filters *filters, enum filter_kind kind)
{
    uint64_t mask = 0;
    vector_each (filter, &filters->all)
        if (filter->kind == kind)
            mask |= as_marks(filters, filter, pattern_meaning(&filter->pattern));
    return mask;
}

static bool any_matched(const struct filters *filters, enum filter_kind kind)
{
    vector_each (filter, &filters->all)
        if (filter->kind == kind && filter->pattern.seen)
            return true;
    return false;
}

struct error *filters_check_matches(const struct filters *filters)
{
    vector_each (filter, &filters->all) {
        const struct pattern *pattern = &filter->pattern;
        if (pattern->expression && pattern->regex_error && !(pattern->seen & MATCHES_EXACTLY))
            return error_new("--%s '%s' cannot be matched (%s); simplify it", filter_names[filter->kind],
                             pattern->typed, pattern->regex_error);
        if (pattern->seen)
            continue;
        const char *option = filter_names[filter->kind];
        struct error *error =
            pattern->regex_error
                ? error_new("--%s '%s' matches nothing as a name, and is no regular expression (%s); `fprofctl flat` "
                            "lists the names",
                            option, pattern->typed, pattern->regex_error)
                : error_new("--%s '%s' matches nothing; `fprofctl flat` lists the names", option, pattern->typed);
        if (filter->kind != FILTER_IGNORE && filter->kind != FILTER_HIDE && !any_matched(filters, filter->kind))
            return error;
        error_report(error);
    }
    return NULL;
}
