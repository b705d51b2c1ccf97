/* What the fuzz targets of the formats that -i reads share. */
#pragma once

#include "cli/analysis/spans.h"
#include "cli/formats/inputs.h"
#include "tests/fuzz/fuzz.h"

static inline void check_sums(const struct profile *profile)
{
    scoped(vector) struct rows rows = {0};
    view_flat(profile, &(struct trim){0}, &rows);
    struct tally self = {0};
    vector_each (row, &rows) {
        REQUIRE(row->self.count <= row->total.count && row->total.count <= profile->coverage.total.count);
        tally_add(&self, row->self);
    }
    REQUIRE(self.count == profile->coverage.total.count && self.weight == profile->coverage.total.weight);
}

static inline void check_profile(const struct profile *profile, const struct query *query)
{
    REQUIRE(profile->coverage.total.count == profile->coverage.selected && profile->coverage.total.weight >= 0);
    check_sums(profile);
    scoped(spans) struct spans spans = {0};
    if (query->keeps_samples)
        spans_build(&spans, profile, &(struct trim){0});
}

/* The size picks the query. A reader sees only what its format recognises, and text has no NUL. */
static inline int fuzz_reader(const struct input_format *format, const uint8_t *bytes, size_t size)
{
    if ((format->recognises && !format->recognises(bytes, size)) || (format->is_text && memchr(bytes, 0, size)))
        return 0;
    const struct grouping *const ways[] = {&groupings[0], &groupings[1], &groupings[4], &address_grouping,
                                           &backtrace_grouping};
    struct split splits[] = {process_split, thread_split, exported_labels_split, split_by_key("tenant")};
    scoped(input) struct input input = {"input", format, .bytes = reader_of(bytes, size)};
    struct query query = {.selection = {.kind = kinds, .window = ALL_TIME}, .grouping = ways[size % COUNT_OF(ways)]};
    query.event = size % 7 ? NULL : "cycles";
    scoped(error) struct error *error = format->inspect(&input, query.event);
    if (error)
        return 0;
    query.splits = (struct split_list){&splits[size % COUNT_OF(splits)], .count = size % 3 == 0};
    query.keeps_samples = input.contents & INPUT_HAS_TIMES && !query.splits.count;
    query.is_untimed = *input.measure.unit;
    query_prepare(&query);
    scoped(profile) struct profile profile;
    profile_init(&profile, (unsigned)query.splits.count);
    profile.coverage.is_untimed = query.is_untimed;
    error = format->read(&input, &query, &profile);
    if (!error)
        check_profile(&profile, &query);
    return 0;
}
