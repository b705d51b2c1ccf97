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

static uint64_t mark_of(const struct filters *filters, const struct filter *filter)
{
    return (uint64_t)MARK_DROPPED << (filter - filters->all.at + 1);
}

uint64_t filters_mark(const struct filters *filters, const struct code *code, const char *shown)
{
    enum origin origin = code->module->origin;
    bool is_dropped = (filters->no_inline && code->is_inlined) || (filters->no_kernel && origin == ORIGIN_KERNEL) ||
                      (filters->no_native && (origin == ORIGIN_NATIVE || origin == ORIGIN_KERNEL));
    uint64_t marks = is_dropped ? MARK_DROPPED : 0;
    vector_each (filter, &filters->all)
        marks |= pattern_matches(&filter->pattern, code, shown) ? mark_of(filters, filter) : 0;
    return marks;
}

uint64_t filters_mask(const struct filters *filters, enum filter_kind kind)
{
    uint64_t mask = 0;
    vector_each (filter, &filters->all)
        if (filter->kind == kind)
            mask |= mark_of(filters, filter);
    return mask;
}

static bool any_matched(const struct filters *filters, enum filter_kind kind)
{
    vector_each (filter, &filters->all)
        if (filter->kind == kind && filter->pattern.has_matched)
            return true;
    return false;
}

static struct error *explain_no_match(const char *option, const struct pattern *pattern)
{
    if (pattern->regex_error)
        return error_new("--%s '%s' matches nothing as a name, and is no regular expression (%s); `fprofctl flat` "
                         "lists the names",
                         option, pattern->typed, pattern->regex_error);
    if (pattern->near_miss) {
        scoped(vector) struct buffer wider = {0};
        buffer_append(&wider, pattern->typed, (size_t)(pattern->text - pattern->typed));
        pattern_append_quoted(&wider, pattern->text);
        return error_new("--%s '%s' matches nothing; for all the names that contain it, such as %s, write '%s.*'",
                         option, pattern->typed, pattern->near_miss, buffer_text(&wider));
    }
    bool may_be_meant_as_expression = !pattern->expression && *pattern->text && strpbrk(pattern->text + 1, "[*?{");
    return error_new("--%s '%s' matches nothing; %s`fprofctl flat` lists the names", option, pattern->typed,
                     may_be_meant_as_expression ? "add `.*` if it is a regular expression, or else " : "");
}

struct error *filters_check_matches(const struct filters *filters)
{
    vector_each (filter, &filters->all) {
        const struct pattern *pattern = &filter->pattern;
        const char *option = filter_names[filter->kind];
        if (pattern->expression && pattern->regex_error)
            return error_new("--%s '%s' cannot be matched (%s); simplify it", option, pattern->typed,
                             pattern->regex_error);
        if (pattern->has_matched)
            continue;
        struct error *error = explain_no_match(option, pattern);
        if (filter->kind != FILTER_IGNORE && filter->kind != FILTER_HIDE && !any_matched(filters, filter->kind))
            return pattern->regex_error ? error : error_as_no_match(error);
        error_report(error);
    }
    return NULL;
}

static uint64_t marks_in(const struct profile *profile)
{
    uint64_t marks = 0;
    vector_each (frame, &profile->frames)
        marks |= frame->marks;
    return marks;
}

void filters_mention_one_sided(const struct filters *filters, const struct profile *base, const struct profile *later)
{
    uint64_t in_base = marks_in(base), in_later = marks_in(later);
    vector_each (filter, &filters->all)
        if ((in_base ^ in_later) & mark_of(filters, filter))
            log_line("--%s '%s' matches nothing %s", filter_names[filter->kind], filter->pattern.typed,
                     in_base & mark_of(filters, filter) ? "on the later side" : "in the base");
}
