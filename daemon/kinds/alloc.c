/* Allocations on the heap of one program. free.c pairs each with its free. */
#include "bpf/kinds/alloc.h"

#include "common/programs.h"
#include "daemon/capture/records.h"
#include "daemon/helpers/heap/flow.h"
#include "daemon/kinds/allocator_probes.h"
#include "daemon/kinds/free.h"
#include "daemon/kinds/source.h"
#include "schema/format/heap_files.h"

enum {
    SAMPLED_ALLOCATIONS_MAX = 1 << 18,
    EXACT_RING_SIZE = 64 << 20,
    SPARE_SCRATCH = 32 /* A uprobe can be preempted, so many threads may be in one at once. */
};

static struct error *check_scope(const struct sampler_scope *scope)
{
    if (scope->family == FAMILY_ANY)
        return error_new("allocations are followed in one program at a time; use `fprofctl record --kind alloc`");
    return NULL;
}

/* `fprofctl record` preloads the library into the programs that it starts. */
static bool is_preloaded(const struct sampler_scope *scope)
{
    return scope->family == FAMILY_CHILDREN;
}

static struct kind_needs prepare(struct probes *probes, const struct sampler_scope *scope,
                                 int64_t timer_period __attribute__((unused)))
{
    if (is_preloaded(scope)) {
        probes_load(probes, "on_hand_over");
    } else {
        probes_load(probes, "on_allocator_call");
        probes_load(probes, "on_allocator_return");
        probes_set(probes, "takes_every_allocation", scope->is_exact);
        probes_size_map(probes, "sampled_allocations", SAMPLED_ALLOCATIONS_MAX);
    }
    return scope->is_exact ? (struct kind_needs){0, EXACT_RING_SIZE, SPARE_SCRATCH}
                           : (struct kind_needs){HEAP_PERIOD, BURSTY_RING_SIZE, SPARE_SCRATCH};
}

static struct error *probe_library(struct probes *probes, const struct sampler_scope *scope)
{
    scoped(memory) char *path = NULL;
    TRY(program_find(HEAP_LIBRARY, &path));
    if (!probes_attach_uprobe(probes, (struct uprobe){"on_hand_over", -1, path, .function = HAND_OVER}))
        return error_errno("cannot put a probe in %s, which takes root and CONFIG_UPROBES", path);
    scoped(memory) char *flow_path = xasprintf("%s" HEAP_FLOW_SUFFIX, scope->database);
    return scope->is_exact ? probes_pace_programs(probes, flow_path) : NULL;
}

static struct error *attach(struct probes *probes, const struct sampler_scope *scope,
                            struct helper *event_source __attribute__((unused)))
{
    return is_preloaded(scope) ? probe_library(probes, scope) : allocator_probes_attach(probes, scope->family_pid);
}

/* Those up to the last one in the preloaded library, which is where the stack starts. */
static u32 count_own_frames(struct sampler *sampler __attribute__((unused)), const struct sample_record *record)
{
    if (record->variant != SEEN_IN_LIBRARY)
        return record->variant == SEEN_BEFORE_RETURN && record->depth > 1;
    const u64 *frames = sample_frames(record);
    u32 count = 0;
    for (u32 i = 0; i + 1 < record->depth && i < OWN_FRAMES_MAX; i++)
        count = frame_owner(frames[i]) == frame_owner(frames[0]) ? i + 1 : count;
    return count;
}

static void add(struct sample_output *out, const struct sample_record *record, struct new_sample *sample)
{
    /* One whose free could not be stored would seem to be live for ever. */
    if (expect_free(out, record, sample))
        out->add(out, sample);
    else
        out->lose(out, sample, LOST_HEAP_MAP_FULL);
}

const struct source alloc_source = {
    .check_scope = check_scope,
    .prepare = prepare,
    .attach = attach,
    .count_own_frames = count_own_frames,
    .add = add,
};
