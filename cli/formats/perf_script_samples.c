/*
 * perf starts a frame with a tab and ends a sample with a blank line, but text that went through a mail or an editor
 * may have lost the tabs, or gained blank lines. So a line that has no tab is judged by what it holds.
 */
#include "cli/formats/perf_script_samples.h"

enum position {
    OUTSIDE,     /* a frame here belongs to no sample */
    IN_CHAIN,    /* after a header or a frame */
    AFTER_BLANK, /* after a blank line, which ends the sample unless every line is followed by one */
};

struct scan_state {
    enum position position;
    bool is_spaced; /* a blank line came before the first frame */
};

struct perf_samples perf_samples_of(struct reader bytes, size_t depth_max)
{
    return (struct perf_samples){.lines = lines_of(bytes), .depth_max = depth_max};
}

void perf_samples_cleanup(struct perf_samples *samples)
{
    vector_free(&samples->frames);
}

static void add_frame(struct perf_samples *samples, struct scan_state *state, struct slice line)
{
    state->is_spaced |= state->position == AFTER_BLANK && !samples->frames.count;
    if (state->position == OUTSIDE || (state->position == AFTER_BLANK && !state->is_spaced)) {
        lines_reject(&samples->lines, samples->lines.number, "left out, as it is a frame with no sample above it");
        return;
    }
    state->position = IN_CHAIN;
    if (samples->frames.count <= samples->depth_max)
        vector_push(&samples->frames, {line, {line.end, line.end}, samples->lines.number});
}

static bool has_frame_ahead(struct lines lines)
{
    struct slice line;
    return lines_next(&lines, &line) && line.at < line.end && *line.at == '\t' &&
           perf_parse_frame(slice_trim(line), &(struct perf_frame){0});
}

static void note_comment(struct perf_samples *samples, struct slice line)
{
    if (slice_take_prefix(&line, "# hostname :"))
        samples->host = slice_trim(line);
}

/* A command such as `dd` looks like an address. */
static bool is_surely_header(const struct perf_header *header, const struct scan_state *state)
{
    return header->time != PERF_ABSENT || state->position != IN_CHAIN ||
           (header->tid != PERF_ABSENT && header->command.at < header->command.end) ||
           header->rest.at == header->rest.end;
}

static bool is_of_thread_named_like_comment(struct slice line)
{
    struct perf_header header;
    return perf_parse_header(line, &header) && header.time != PERF_ABSENT && header.tid != PERF_ABSENT &&
           slice_length(header.event);
}

/* Returns true if the line is a header, which is then in `next`. */
static bool take_untabbed_line(struct perf_samples *samples, struct scan_state *state, struct slice line)
{
    if (is_comment(line) && !is_of_thread_named_like_comment(line)) {
        note_comment(samples, line);
        return false;
    }
    if (perf_parse_header(line, &samples->next) && is_surely_header(&samples->next, state))
        return true;
    bool is_in_chain = state->position == IN_CHAIN || (state->position == AFTER_BLANK && state->is_spaced);
    bool is_frame = perf_parse_frame(line, &(struct perf_frame){0});
    if (is_in_chain && samples->frames.count && perf_parse_source(line, &(struct perf_source){0}) &&
        (!is_frame || slice_last_word(line).at == line.at)) {
        vector_last(&samples->frames)->source = line;
    } else if (!is_in_chain && has_frame_ahead(samples->lines) && samples->header.time == PERF_ABSENT &&
               samples->header.event.at == samples->header.event.end) {
        perf_parse_bare_header(line, &samples->next);
        return true;
    } else if (is_frame || state->position == IN_CHAIN) {
        add_frame(samples, state, line);
    } else {
        lines_reject(&samples->lines, samples->lines.number, "left out, as it is not a sample of perf's");
        state->position = OUTSIDE;
    }
    return false;
}

/* Reads up to the next header. */
static void read_to_next_header(struct perf_samples *samples, enum position position)
{
    struct scan_state state = {position, false};
    samples->next_number = 0;
    for (struct slice line; !samples->next_number && lines_next(&samples->lines, &line);) {
        if (line.at < line.end && *line.at == '\t' && !is_blank(line.end[-1])) {
            add_frame(samples, &state, line);
            continue;
        }
        line = slice_trim(line);
        if (line.at == line.end)
            state.position = state.position == OUTSIDE ? OUTSIDE : AFTER_BLANK;
        else if (take_untabbed_line(samples, &state, line))
            samples->next_number = samples->lines.number;
    }
}

bool perf_samples_next(struct perf_samples *samples)
{
    if (!samples->lines.number) {
        samples->header.time = PERF_ABSENT;
        read_to_next_header(samples, OUTSIDE);
    }
    if (!samples->next_number)
        return false;
    samples->header = samples->next;
    samples->number = samples->next_number;
    samples->frames.count = 0;
    struct slice own = samples->header.rest;
    if (perf_parse_frame(own, &(struct perf_frame){0}) && !has_frame_ahead(samples->lines))
        vector_push(&samples->frames, {own, {own.end, own.end}, samples->number});
    read_to_next_header(samples, IN_CHAIN);
    return true;
}
