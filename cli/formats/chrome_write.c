/*
 * A viewer drops the events of a track that do not nest exactly. So times are whole microseconds, which survive its
 * floating point, and threads that share an ID (on two hosts, across an exec, under two names) get tracks of their own.
 * Perfetto nests only so deep, and drops a deeper call or takes it for a root. So a thread goes on in further tracks.
 */
#include "cli/formats/chrome_write.h"

#include <sys/param.h>

#include "cli/analysis/spans.h"
#include "cli/render/numbers.h"
#include "common/error.h"
#include "common/text.h"

/* Linux gives out no PID this high. */
#define FIRST_SPARE_ID (UINT32_C(1) << 22)
/* The root of each of a thread's further tracks. */
#define CONTINUED "[continued]"

enum {
    MANY_EVENTS = 1000000, /* about 100 MB */
    TRACK_DEPTH = 512,
};

struct name_range {
    size_t start, size;
};

struct trace {
    const struct profile *profile;
    int64_t start;
    struct id_map pid_of_process, used_pids, used_tids;
    uint32_t spare_ids;
    const struct profile_frame *thread; /* the current one */
    uint32_t pid;
    VECTOR(uint32_t) tids; /* of its tracks, outermost first */
    struct buffer track;   /* the JSON members that name the current track */
    uint32_t track_tid;
    struct buffer names; /* for each frame, the JSON that its events start with */
    struct name_range *name_ranges;
    struct buffer text;
};

static void trace_cleanup(struct trace *trace)
{
    id_map_free(&trace->pid_of_process);
    id_map_free(&trace->used_pids);
    id_map_free(&trace->used_tids);
    vector_free(&trace->tids);
    vector_free(&trace->track);
    vector_free(&trace->names);
    free(trace->name_ranges);
    vector_free(&trace->text);
}

/* Returns `wanted`, or a spare id if that is taken or 0. Perfetto takes 0 for the idle task. */
static uint32_t unused_id(struct trace *trace, struct id_map *used, uint32_t wanted)
{
    while (!wanted || id_map_get(used, wanted))
        wanted = FIRST_SPARE_ID + trace->spare_ids++;
    id_map_set(used, wanted, 1);
    return wanted;
}

static void put_label(struct trace *trace, const char *what, const char *name, uint32_t id, uint32_t id_shown)
{
    scoped(memory) char *label = id && id != id_shown ? xasprintf("%s (%u)", name, id) : xstrdup(name);
    buffer_printf(&trace->text, "%s\n{\"name\":\"%s_name\",\"ph\":\"M\"%s,\"args\":{\"name\":",
                  trace->used_tids.count == 1 && *what == 'p' ? "" : ",", what, buffer_text(&trace->track));
    text_append_json(&trace->text, label);
    buffer_put(&trace->text, "}}");
}

static void enter_track(struct trace *trace, uint32_t tid)
{
    if (trace->track_tid == tid)
        return;
    trace->track_tid = tid;
    trace->track.count = 0;
    buffer_printf(&trace->track, ",\"pid\":%u,\"tid\":%u", trace->pid, tid);
}

static uint32_t add_track(struct trace *trace, uint32_t wanted)
{
    uint32_t tid = unused_id(trace, &trace->used_tids, wanted);
    vector_push(&trace->tids, tid);
    enter_track(trace, tid);
    return tid;
}

static void start_thread(struct trace *trace, const struct profile_frame *thread)
{
    uint32_t pid = id_map_get(&trace->pid_of_process, thread->identity);
    bool is_new = !pid;
    if (is_new)
        id_map_set(&trace->pid_of_process, thread->identity, pid = unused_id(trace, &trace->used_pids, thread->pid));
    trace->thread = thread;
    trace->pid = pid;
    trace->tids.count = 0;
    uint32_t tid = add_track(trace, thread->tid);
    const char *program = thread->owner ? thread->owner->thread.program : "";
    if (is_new)
        put_label(trace, "process", *program ? program : thread->bare_name, thread->pid, pid);
    put_label(trace, "thread", thread->bare_name, thread->tid, tid);
}

static void put_name(struct trace *trace, uint32_t id)
{
    struct name_range *range = &trace->name_ranges[id];
    if (!range->size) {
        const struct profile_frame *frame = &trace->profile->frames.at[id];
        range->start = trace->names.count;
        buffer_put(&trace->names, ",\n{\"name\":");
        text_append_json(&trace->names, frame->name);
        if (*frame->module) {
            buffer_put(&trace->names, ",\"cat\":");
            text_append_json(&trace->names, frame->module);
        }
        buffer_put(&trace->names, ",\"ph\":\"X\",\"ts\":");
        range->size = trace->names.count - range->start;
    }
    buffer_append(&trace->text, trace->names.at + range->start, range->size);
}

static uint64_t microseconds(const struct trace *trace, int64_t time)
{
    return ((uint64_t)time - (uint64_t)trace->start) / MICROSECOND;
}

static void end_event(struct trace *trace, struct window window)
{
    buffer_decimal(&trace->text, microseconds(trace, window.since), 1);
    buffer_put(&trace->text, ",\"dur\":");
    buffer_decimal(&trace->text, microseconds(trace, window.until) - microseconds(trace, window.since), 1);
    buffer_append(&trace->text, trace->track.at, trace->track.count);
    buffer_put(&trace->text, "}");
}

/* A caller comes before its callees, so a track's first call is the one that starts it. */
static void put_span(struct trace *trace, const struct spans *spans, const struct span *span)
{
    /* On a further track, CONTINUED takes one level. */
    uint32_t level = span->level, track = level <= TRACK_DEPTH ? 0 : (level - 2) / (TRACK_DEPTH - 1);
    if (track == trace->tids.count) {
        scoped(memory) char *name = xasprintf("%s from level %u", trace->thread->bare_name, level);
        put_label(trace, "thread", name, trace->thread->tid, add_track(trace, 0));
    }
    enter_track(trace, trace->tids.at[track]);
    struct window window = span_window(spans, span);
    if (track && (level - 2) % (TRACK_DEPTH - 1) == 0) {
        buffer_put(&trace->text, ",\n{\"name\":\"" CONTINUED "\",\"ph\":\"X\",\"ts\":");
        end_event(trace, window);
    }
    put_name(trace, span->frame);
    end_event(trace, window);
}

void chrome_write(const struct exported *exported, FILE *out)
{
    const struct profile *profile = exported->profile;
    scoped(spans) struct spans spans = {0};
    spans_build(&spans, profile, exported->trim);
    if (spans.count > MANY_EVENTS)
        log_line("writing %zu events; for a smaller trace, select less or raise --min-count", spans.count);
    scoped(trace) struct trace trace = {profile, INT64_MAX,
                                        .name_ranges = xcalloc(profile->frames.count, sizeof(*trace.name_ranges))};
    vector_each (sample, &profile->samples)
        trace.start = MIN(trace.start, sample->time);
    buffer_put(&trace.text, "{\"traceEvents\":[");
    uint32_t thread = UINT32_MAX;
    vector_each (span, &spans) {
        if (spans.samples.at[span->first].thread != thread) {
            thread = spans.samples.at[span->first].thread;
            start_thread(&trace, &profile->frames.at[thread]);
        }
        put_span(&trace, &spans, span);
        exported_flush(&trace.text, out);
    }
    buffer_put(&trace.text, "],\n\"otherData\":{\"exporter\":\"fprof " FPROF_VERSION "\",\"start\":\"");
    number_append_exact(&trace.text, CELL_TIME, trace.start);
    buffer_put(&trace.text, "\"}}\n");
    fwrite(trace.text.at, 1, trace.text.count, out);
}
