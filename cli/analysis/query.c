#include "cli/analysis/query.h"

void query_prepare(struct query *query)
{
    if (!query->grouping && filters_look_at_code(&query->filters))
        query->grouping = groupings;
    if (!query->grouping)
        return;
    query->wants_details |= query->grouping->uses_details;
    query->wants_lines |= query->grouping->uses_lines;
    vector_each (filter, &query->filters.all) {
        query->wants_details |= pattern_needs_details(&filter->pattern);
        query->wants_lines |= filter->pattern.subject == SUBJECT_FILE;
    }
}

uint32_t query_frame(const struct query *query, struct profile *profile, const struct code *code,
                     struct buffer *scratch)
{
    scratch->count = 0;
    struct profile_frame frame = query->grouping->frame_of(code, scratch);
    frame.marks = filters_mark(&query->filters, code, frame.name);
    if (query->is_bare)
        frame.module = NULL;
    if (query->spans_builds && frame.file)
        frame.file = basename(frame.file);
    return profile_frame_id(profile, frame);
}
