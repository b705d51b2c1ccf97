#include "cli/push/push_log.h"

#include "common/time_text.h"

#define REMINDER_INTERVAL (10 * MINUTE)

static bool is_due(int64_t logged_at)
{
    return !logged_at || clock_now(CLOCK_MONOTONIC) - logged_at >= REMINDER_INTERVAL;
}

static char *window_text(struct window window)
{
    struct buffer text = {0};
    time_append_window(&text, window.since, window.until);
    return buffer_text(&text);
}

void push_log_flush(struct push_log *log)
{
    if (!log->unlogged_samples)
        return;
    scoped(memory) char *when = window_text(log->unlogged_window);
    log_line("also left out %lu refused samples from %s", log->unlogged_samples, when);
    log->unlogged_samples = 0;
}

void push_log_accepted(struct push_log *log, uint64_t samples)
{
    log->requests++;
    log->sent += samples;
    push_log_flush(log);
    log->refusal_logged_at = 0;
    if (!log->failure)
        return;
    scoped(vector) struct buffer length = {0};
    duration_append(&length, clock_now(CLOCK_MONOTONIC) - log->failing_since);
    log_line("sending again, after %s", buffer_text(&length));
    log->failure = 0;
}

void push_log_failure(struct push_log *log, int kind, const char *reason)
{
    if (!log->failure)
        log->failing_since = clock_now(CLOCK_MONOTONIC);
    if (log->failure == 1 + kind && !is_due(log->logged_at))
        return;
    log_line("cannot send to %s, and will try again: %s", log->url, reason);
    log->failure = 1 + kind;
    log->logged_at = clock_now(CLOCK_MONOTONIC);
}

void push_log_refused(struct push_log *log, uint64_t samples, struct window slot, const char *reason)
{
    log->has_gaps = true;
    log->refused += samples;
    if (!is_due(log->refusal_logged_at)) {
        struct window before = log->unlogged_samples ? log->unlogged_window : slot;
        log->unlogged_window = window_join(before, slot);
        log->unlogged_samples += samples;
        return;
    }
    push_log_flush(log);
    scoped(memory) char *when = window_text(slot);
    log_line("left out %lu refused samples from %s: %s", samples, when, reason);
    log->refusal_logged_at = clock_now(CLOCK_MONOTONIC);
}

void push_log_unsent(struct push_log *log, struct window window, const char *why)
{
    log->has_gaps = true;
    scoped(memory) char *when = window_text(window);
    log_line("left out what was still unsent from %s, %s", when, why);
}
