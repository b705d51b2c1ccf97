#include "cli/formats/sample_measure.h"

#include <sys/param.h>

#include "cli/analysis/kinds.h"
#include "common/text.h"

static void set_plain(char *out, size_t size, const char *text)
{
    scoped(vector) struct buffer plain = {0};
    text_append_plain(&plain, text);
    size_t length = MIN(plain.count, size - 1);
    while (length < plain.count && (plain.at[length] & 0xc0) == 0x80)
        length--;
    snprintf(out, size, "%.*s", (int)length, buffer_text(&plain));
}

void measure_set(struct sample_measure *measure, const char *event, const char *unit)
{
    set_plain(measure->event, sizeof(measure->event), event);
    set_plain(measure->unit, sizeof(measure->unit), unit);
}

static bool is_plain_count(const struct sample_measure *measure)
{
    return !*measure->event && !strcmp(measure->unit, SAMPLES_UNIT);
}

bool measure_is_cpu(const struct sample_measure *measure)
{
    return (!*measure->event || !strcmp(measure->event, CPU_EVENT)) &&
           (!*measure->unit || !strcmp(measure->unit, SAMPLES_UNIT));
}

static const char *unit_name(const struct sample_measure *measure)
{
    return *measure->unit ? measure->unit : "time";
}

struct error *measure_join(struct sample_measure *all, const struct sample_measure *more)
{
    bool is_plain = is_plain_count(all) || is_plain_count(more);
    bool have_samples =
        (!*all->unit || !strcmp(all->unit, SAMPLES_UNIT)) && (!*more->unit || !strcmp(more->unit, SAMPLES_UNIT));
    if (!is_plain && (strcmp(all->event, more->event) != 0 || (!have_samples && strcmp(all->unit, more->unit) != 0)))
        return error_new("it measures %s (%s) and another input %s (%s); pick one with --event, or view them apart",
                         more->event, unit_name(more), all->event, unit_name(all));
    bool are_both_times = !*all->unit && !*more->unit;
    bool is_uncounted = all->is_uncounted || more->is_uncounted;
    if (is_uncounted && !are_both_times)
        return error_new("one input has only times and another only counts of samples; view them apart");
    if (is_plain_count(all))
        *all = *more;
    all->is_uncounted = is_uncounted;
    if (!*all->unit && !are_both_times)
        snprintf(all->unit, sizeof(all->unit), SAMPLES_UNIT);
    return NULL;
}
