#include "cli/push/tidings.h"

#include "common/time_text.h"

#define REMINDER_INTERVAL (10 * MINUTE)

static bool is_due(int64_t told)
{
    return !told || clock_now(CLOCK_MONOTONIC) - told >= REMINDER_INTERVAL;
}

static char *window_text(struct window window)
{
    struct buffer text = {0};
    time_append_window(&text, window.since, window.until);
    return buffer_text(&text);
}

void tidings_flush(struct tidings *tidings)
{
    if (!tidings->untold)
        return;
    scoped(memory) char *when = window_text(tidings->untold_window);
    log_line("also left out %lu refused samples from %s", tidings->untold, when);
    tidings->untold = 0;
}

void tell_taken(struct tidings *tidings, uint64_t samples)
{
    tidings->requests++;
    tidings->sent += samples;
    tidings_flush(tidings);
    tidings->refusal_told = 0;
    if (!tidings->trouble)
        return;
    scoped(vector) struct buffer length = {0};
    duration_append(&length, clock_now(CLOCK_MONOTONIC) - tidings->troubled_since);
    log_line("sending again, after %s", buffer_text(&length));
    tidings->trouble = 0;
}

void tell_trouble(struct tidings *tidings, int kind, const char *reason)
{
    if (!tidings->trouble)
        tidings->troubled_since = clock_now(CLOCK_MONOTONIC);
    if (tidings->trouble == 1 + kind && !is_due(tidings->told))
        return;
    log_line("cannot send to %s, and will try again: %s", tidings->url, reason);
    tidings->trouble = 1 + kind;
    tidings->told = clock_now(CLOCK_MONOTONIC);
}

void tell_refused(struct tidings *tidings, uint64_t samples, struct window slot, const char *reason)
{
    tidings->has_gaps = true;
    if (!is_due(tidings->refusal_told)) {
        struct window before = tidings->untold ? tidings->untold_window : slot;
        tidings->untold_window = window_join(before, slot);
        tidings->untold += samples;
        return;
    }
    tidings_flush(tidings);
    scoped(memory) char *when = window_text(slot);
    log_line("left out %lu refused samples from %s: %s", samples, when, reason);
    tidings->refusal_told = clock_now(CLOCK_MONOTONIC);
}

void tell_expired(struct tidings *tidings, struct window window)
{
    tidings->has_gaps = true;
    scoped(memory) char *when = window_text(window);
    log_line("left out what was still unsent from %s, which has expired or been merged with what was sent", when);
}
