#include "cli/why/survey.h"

#include <sys/param.h>

#include "common/hash.h"
#include "schema/model/waits.h"
#include "schema/read/metric_history.h"

struct reading {
    struct survey *survey;
    struct history *history;
    bool wants_functions;
    struct summary_cursor cursor;
    struct tally cpu;
    size_t samples_walked;
    size_t step; /* of the last summary */
};

static void reading_cleanup(struct reading *reading)
{
    summary_cursor_cleanup(&reading->cursor);
}

void survey_cleanup(struct survey *survey)
{
    vector_each (track, &survey->tracks)
        vector_free(&track->points);
    vector_free(&survey->tracks);
    id_map_free(&survey->track_ids);
    vector_free(&survey->edges);
    free(take(&survey->seconds));
    free(take(&survey->metric_seconds));
}

size_t survey_step_at(const struct survey *survey, int64_t time)
{
    size_t low = 0;
    for (size_t high = survey->steps; low + 1 < high;) {
        size_t middle = (low + high) / 2;
        *(survey->edges.at[middle] <= time ? &low : &high) = middle;
    }
    return low;
}

/* A block has a part for each owner, and all are in one step. */
static size_t step_of_slot(struct reading *reading, int64_t slot_start)
{
    const int64_t *edges = &reading->survey->edges.at[reading->step];
    if (slot_start < edges[0] || slot_start >= edges[1])
        reading->step = survey_step_at(reading->survey, slot_start);
    return reading->step;
}

static uint64_t subject_key(struct subject subject)
{
    return hash_step(pair_key(subject.party, subject.frame), (uint64_t)(subject.indicator - indicators) + 1);
}

static struct track *track_of(struct survey *survey, struct subject subject)
{
    uint32_t id = id_map_intern(&survey->track_ids, subject_key(subject), (uint32_t)survey->tracks.count + 1);
    if (id > survey->tracks.count)
        vector_push(&survey->tracks, {.subject = subject});
    return &survey->tracks.at[id - 1];
}

static void track_add(struct track *track, size_t step, double amount)
{
    track->sum += amount;
    if (track->points.count && vector_last(&track->points)->step == step)
        vector_last(&track->points)->amount += (float)amount;
    else
        vector_push(&track->points, {(uint32_t)step, (float)amount});
}

static double seconds_of(int64_t weight)
{
    return weight > 0 ? (double)weight / SECOND : 0;
}

/* Many jobs may add up to a change of their home that none of them shows. */
static void add_to_party_and_home(struct survey *survey, struct subject subject, size_t step, double amount)
{
    track_add(track_of(survey, subject), step, amount);
    if ((subject.party = party_at(&survey->history->parties, subject.party)->home_party))
        track_add(track_of(survey, subject), step, amount);
}

static uint32_t party_of_thread(void *context, uint32_t thread)
{
    return history_party_of(((struct reading *)context)->history, thread);
}

static bool wants_thread(void *context, uint32_t thread)
{
    return party_of_thread(context, thread);
}

static struct subject add_cpu(struct reading *reading, uint32_t thread, size_t step, struct tally tally)
{
    struct history *history = reading->history;
    struct subject subject = {history_party_of(history, thread), &indicators[INDICATOR_CPU], 0};
    add_to_party_and_home(reading->survey, subject, step, seconds_of(tally.weight));
    party_at(&history->parties, subject.party)
        ->programs.at[id_table_get(&history->program_of_thread, thread)]
        .cpu_time += seconds_of(tally.weight);
    tally_add(&reading->cpu, tally);
    return subject;
}

static struct error *add_cpu_summary(void *context, const struct summary_part *part, int64_t slot_start)
{
    struct reading *reading = context;
    size_t step = step_of_slot(reading, slot_start);
    struct subject subject = add_cpu(reading, part->thread, step, part->total);
    if (!reading->wants_functions)
        return NULL;
    TRY(summary_cursor_start(&reading->cursor, part->rows));
    struct summary_cursor cursor = reading->cursor;
    uint64_t least = (uint64_t)(SURVEYED_SHARE * (double)part->total.count);
    for (struct summary_row row; summary_next(&cursor, &row);) {
        if (row.total.count <= least)
            continue;
        TRY(history_frame_at(reading->history, row.place, &subject.frame));
        track_add(track_of(reading->survey, subject), step, seconds_of(row.total.weight));
    }
    return NULL;
}

static struct error *add_stack(struct reading *reading, const struct block *block, const struct sample *sample,
                               struct subject subject, size_t step)
{
    struct frame_cache *frames = &reading->history->frames;
    reading->samples_walked++;
    for (uint32_t node = sample->stack, chain; node != NO_NODE; node = block->nodes.at[node].parent) {
        struct place place = block_place(block, node);
        TRY(place.frames ? frame_cache_place(frames, place, &chain)
                         : frame_cache_chain(frames, place.location, &chain));
        for (; (subject.frame = frames->chains.at[chain].frame); chain++) {
            struct track *track = track_of(reading->survey, subject);
            if (track->last_sample != reading->samples_walked)
                track_add(track, step, seconds_of(sample->weight));
            track->last_sample = reading->samples_walked;
        }
    }
    return NULL;
}

static struct error *add_cpu_block(void *context, const struct block *block)
{
    struct reading *reading = context;
    size_t step = survey_step_at(reading->survey, block->samples.at->time);
    vector_each (sample, &block->samples) {
        struct subject subject = add_cpu(reading, sample->thread, step, (struct tally){sample->count, sample->weight});
        if (reading->wants_functions)
            TRY(add_stack(reading, block, sample, subject, step));
    }
    return NULL;
}

static void add_wait(struct reading *reading, uint32_t party, struct label_set labels, size_t step, int64_t weight)
{
    struct subject subject = {party, indicator_of_cause(label_set_find(labels, CAUSE_KEY)), 0};
    if (party && subject.indicator)
        track_add(track_of(reading->survey, subject), step, seconds_of(weight));
}

static struct error *add_wait_summary(void *context, const struct summary_part *part, int64_t slot_start)
{
    struct reading *reading = context;
    add_wait(reading, party_of_thread(reading, part->thread), part->labels, step_of_slot(reading, slot_start),
             part->total.weight);
    return NULL;
}

static struct error *add_wait_block(void *context, const struct block *block)
{
    struct reading *reading = context;
    size_t step = survey_step_at(reading->survey, block->samples.at->time);
    vector_each (sample, &block->samples)
        add_wait(reading, party_of_thread(reading, labelled_owners_thread(&block->labels, sample->thread)),
                 labelled_owners_labels(&block->labels, sample->thread), step, sample->weight);
    return NULL;
}

/* A reading may lie in two steps. Without a subject, this notes that the span had readings. */
static void spread_reading(struct survey *survey, const struct metric_span *span, struct subject subject, double level)
{
    double covered = (double)span->covered / ((double)span->window.until - (double)span->window.since);
    for (size_t step = survey_step_at(survey, span->window.since);
         step < survey->steps && survey->edges.at[step] < span->window.until; step++) {
        struct window part =
            window_overlap(span->window, survey_window(survey, (struct segment){step, .end = step + 1}));
        double seconds = part.since < part.until ? covered * seconds_of(part.until - part.since) : 0;
        if (!subject.party)
            survey->metric_seconds[step] += seconds;
        else if (metrics[subject.indicator->metric].is_level)
            add_to_party_and_home(survey, subject, step, level * seconds);
        else if (level > 0)
            track_add(track_of(survey, subject), step, level * seconds);
    }
}

static struct error *read_metrics(struct reading *reading, struct window window, enum tier tier)
{
    struct metric_query query = {window, 0, tier_slot(tier), .group_of = party_of_thread, .context = reading};
    for (const struct indicator *indicator = indicators; indicator->unit; indicator++)
        query.metrics |= indicator->source == FROM_METRICS ? 1U << indicator->metric : 0;
    scoped(metric_scan) struct metric_scan scan = {0};
    scoped(vector) struct group_values values = {0};
    for (metric_scan_start(&scan, reading->history->database.store, &query); metric_scan_step(&scan);) {
        vector_each (span, &scan.block.spans)
            spread_reading(reading->survey, span, (struct subject){0}, 0);
        for (const struct indicator *indicator = indicators; indicator->unit; indicator++) {
            values.count = 0;
            if (indicator->source == FROM_METRICS)
                metric_scan_sum(&scan, indicator->metric, &query, &values);
            vector_each (value, &values) {
                const struct metric_span *span = &scan.block.spans.at[value->span];
                double divisor = metrics[indicator->metric].is_level ? 1 : (double)MAX(span->covered, 1);
                if (value->group != ALL_GROUPS)
                    spread_reading(reading->survey, span, (struct subject){value->group, indicator, 0},
                                   (double)value->value / divisor);
            }
        }
    }
    return metric_scan_failure(&scan);
}

static void lay_out_steps(struct survey *survey, struct window window, enum tier wanted)
{
    const struct history *history = survey->history;
    for (int64_t time = window.since; time < window.until;) {
        enum tier finest = history_finest_tier(history, time), tier = MAX(finest, wanted);
        int64_t start = slot_floor(time, tier);
        if (!survey->edges.count)
            vector_push(&survey->edges, start);
        /* The last step ends early, if finer data is left to tell its parts apart. */
        time = MIN(start + tier_slot(tier),
                   finest == TIER_FINE ? window.until : slot_floor(window.until - 1, finest) + tier_slot(finest));
        vector_push(&survey->edges, time);
        survey->steps++;
    }
    survey->seconds = xcalloc(survey->steps + 1, sizeof(double));
    survey->metric_seconds = xcalloc(survey->steps + 1, sizeof(double));
    for (size_t step = 0; step < survey->steps; step++)
        survey->seconds[step] =
            history_seconds(history, survey_window(survey, (struct segment){step, .end = step + 1}));
}

struct error *survey_read(struct survey *survey, struct history *history, struct survey_request request)
{
    *survey = (struct survey){.history = history};
    lay_out_steps(survey, window_overlap(request.window, history->stored), request.tier);
    if (!survey->steps)
        return NULL;
    scoped(reading) struct reading reading = {survey, history, .wants_functions = request.parts & SURVEY_FUNCTIONS};
    struct store_query cpu = {{{KIND_CPU}},
                              survey_window(survey, (struct segment){0, .end = survey->steps}),
                              .wants_thread = wants_thread,
                              .visit = add_cpu_block,
                              .context = &reading,
                              .visit_summary = add_cpu_summary,
                              .coarsest = request.tier,
                              .programs = request.programs,
                              .group_of = party_of_thread};
    struct store_query waits = cpu;
    waits.kinds = (struct kind_names){{KIND_OFFCPU}};
    waits.visit = add_wait_block;
    waits.visit_summary = add_wait_summary;
    waits.sample_labels = SAMPLE_LABELS_BESIDE;
    waits.group_of = NULL;
    if (request.parts & SURVEY_CPU)
        TRY(store_scan(history->database.store, &cpu, &(struct scan_result){0}));
    if (request.parts & SURVEY_WAITS)
        TRY(store_scan(history->database.store, &waits, &(struct scan_result){0}));
    if (request.parts & SURVEY_METRICS)
        TRY(read_metrics(&reading, cpu.window, request.tier));
    survey->sample_seconds = seconds_of((int64_t)tally_period(reading.cpu));
    return take(&history->database.choice.error);
}

void survey_add_amounts(const struct survey *survey, struct subject subject, double *amounts)
{
    uint32_t id = id_map_get(&survey->track_ids, subject_key(subject));
    if (id)
        vector_each (point, &survey->tracks.at[id - 1].points)
            amounts[point->step] += point->amount;
}

void survey_series(const struct survey *survey, struct subject subject, struct surveyed_series *out)
{
    const struct indicator *indicator = subject.indicator;
    out->amounts = xcalloc(survey->steps + 1, sizeof(double));
    out->exposures = xcalloc(survey->steps + 1, sizeof(double));
    survey_add_amounts(survey, subject, out->amounts);
    if (subject.frame)
        survey_add_amounts(survey, (struct subject){subject.party, indicator, 0}, out->exposures);
    for (size_t step = 0; !subject.frame && step < survey->steps; step++)
        out->exposures[step] = indicator->source == FROM_METRICS
                                   ? MIN(survey->metric_seconds[step], survey->seconds[step])
                                   : survey->seconds[step];
    bool is_counted = indicator->source == FROM_CPU_SAMPLES && survey->sample_seconds > 0;
    out->series = (struct series){out->amounts, out->exposures, survey->steps,
                                  is_counted ? survey->sample_seconds : indicator->quantum};
}

void surveyed_series_cleanup(struct surveyed_series *series)
{
    free(take(&series->amounts));
    free(take(&series->exposures));
}
