/* Times, durations and sizes as people type them. */
#include "common/size_text.h"
#include "common/time_text.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    scoped(vector) struct buffer text = {0}, shown = {0};
    buffer_append(&text, bytes, size);
    int64_t value = 0;
    scoped(error) struct error *not_a_duration = duration_parse(buffer_text(&text), &value);
    REQUIRE(not_a_duration || value >= 0);
    scoped(error) struct error *not_a_time = time_parse(buffer_text(&text), 1700000000 * SECOND, &value);
    if (!not_a_time)
        time_append(&shown, value);
    error_free(size_parse(buffer_text(&text), &(uint64_t){0}));
    return 0;
}
