#include "cli/formats/perf_event_names.h"

#include <ctype.h>

#define MODIFIERS "ukhIGHpPSDWebRX"
#define PRIVILEGE_LEVELS "ukh"
#define GUEST_AND_HOST "GH"

static bool has_character(struct slice text, char character)
{
    return slice_length(text) && memchr(text.at, character, slice_length(text));
}

/* They follow a colon, which goes too, or a slash, which stays. */
static void take_modifiers(struct slice *text, struct slice *modifiers)
{
    const char *at = text->end;
    while (at > text->at && strchr(MODIFIERS, at[-1]))
        at--;
    if (at == text->at || at == text->end || (at[-1] != ':' && at[-1] != '/'))
        return;
    *modifiers = (struct slice){at, text->end};
    text->end = at[-1] == ':' ? at - 1 : at;
}

/* `cpu`, Intel's `cpu_core` and `cpu_atom`, or one such as `armv8_cortex_a53` or `apple_firestorm_pmu`. */
static bool is_core_pmu(struct slice pmu)
{
    return slices_equal(pmu, slice_of("cpu")) || slice_take_prefix(&pmu, "cpu_") || slice_take_prefix(&pmu, "armv") ||
           slice_take_prefix(&pmu, "apple_");
}

/* `event=0x3c` or `r1a8`. Such a number may mean something else on each kind of core. */
static bool is_raw(struct slice event)
{
    const char *comma = memchr(event.at, ',', slice_length(event));
    event.end = comma ? comma : event.end;
    if (has_character(event, '='))
        return true;
    if (!slice_take_prefix(&event, "r0x") && !slice_take_prefix(&event, "r"))
        return false;
    while (event.at < event.end && isxdigit((unsigned char)*event.at))
        event.at++;
    return event.at == event.end;
}

struct perf_event_name perf_parse_event(struct slice spelling)
{
    struct perf_event_name name = {spelling, slice_of(""), slice_of("")};
    take_modifiers(&name.base, &name.modifiers);
    struct slice inner = name.base;
    if (!slice_take_suffix(&inner, "/") || !has_character(inner, '/'))
        return name;
    struct slice pmu = {inner.at, memchr(inner.at, '/', slice_length(inner))};
    inner.at = pmu.end + 1;
    if (!is_core_pmu(pmu) || is_raw(inner))
        return name;
    /* Some releases of perf put the modifiers inside: `cpu_atom/cycles:P/`. */
    take_modifiers(&inner, &name.modifiers);
    return (struct perf_event_name){inner, pmu, name.modifiers};
}

bool perf_event_matches(const struct perf_event_name *event, const struct perf_event_name *wanted)
{
    return slices_equal(event->base, wanted->base) &&
           (!slice_length(wanted->pmu) || slices_equal(event->pmu, wanted->pmu)) &&
           (!slice_length(wanted->modifiers) || slices_equal(event->modifiers, wanted->modifiers));
}

/* A bit for each of the letters that the event counts in. With none of them, it counts in all. */
static unsigned scope_among(const struct perf_event_name *event, const char *letters)
{
    unsigned scope = 0;
    for (unsigned i = 0; letters[i]; i++)
        scope |= (unsigned)has_character(event->modifiers, letters[i]) << i;
    return scope ? scope : ~0U;
}

bool perf_events_overlap(const struct perf_event_name *a, const struct perf_event_name *b)
{
    return (!slice_length(a->pmu) || !slice_length(b->pmu) || slices_equal(a->pmu, b->pmu)) &&
           scope_among(a, PRIVILEGE_LEVELS) & scope_among(b, PRIVILEGE_LEVELS) &&
           scope_among(a, GUEST_AND_HOST) & scope_among(b, GUEST_AND_HOST);
}
