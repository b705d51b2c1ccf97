/* Filters and their patterns: a line for each, whose first byte picks the filter. */
#include "cli/analysis/reshape.h"
#include "cli/formats/folded_read.h"
#include "tests/fuzz/reader.h"

static const char stacks[] = "main;a;b;a;c 3\nmain;file::open;operator[];read_[k] 2\n"
                             "[incomplete];p.(*T).f_[i];Grid<long>::fill(long) const 1\nmain;\xc3\xa9;\xff 1\n";

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    scoped(memory) char *text = xasprintf("%.*s", (int)size, (const char *)bytes);
    struct query query = {.selection = {.kind = kinds, .window = ALL_TIME}, .grouping = groupings, .is_untimed = true};
    query.filters = (struct filters){.callers = (int32_t)size % 3, .callees = (int32_t)size % 4};
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) && *line;)
        error_free(filters_add(&query.filters, (uint8_t)*line % FILTER_KINDS, line + 1));
    query_prepare(&query);
    struct input input = {"input", &folded_input, .bytes = reader_of(stacks, strlen(stacks))};
    scoped(profile) struct profile profile;
    profile_init(&profile, 0);
    profile.coverage.is_untimed = true;
    REQUIRE(!folded_input.inspect(&input, NULL) && !folded_input.read(&input, &query, &profile));
    error_free(filters_check_matches(&query.filters));
    reshape_filter(&profile, &query);
    REQUIRE(profile.coverage.total.count <= profile.coverage.selected);
    uint64_t around = filters_mask(&query.filters, FILTER_AROUND);
    if (around)
        reshape_around(&profile, &query, around, 0);
    check_sums(&profile);
    filters_cleanup(&query.filters);
    return 0;
}
