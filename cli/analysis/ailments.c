#include "cli/analysis/ailments.h"

/* A frame is a module in one state. Its identity is 1 + the ailment of a sample that ends there, or 0. */
static struct profile_frame by_health(const struct code *code, struct buffer *scratch __attribute__((unused)))
{
    const struct module *module = code->module;
    struct profile_frame frame = {.name = "", .module = module->name, .file = module->path, .origin = module->origin};
    if (module->origin == ORIGIN_MARKER)
        frame.identity = 1 + (strcmp(code->function->name, MARKER_TRUNCATED) ? AILMENT_INCOMPLETE : AILMENT_TRUNCATED);
    else if (module->origin == ORIGIN_JIT && !strcmp(code->function->name, UNNAMED_JIT))
        frame.identity = 1 + AILMENT_GENERATED;
    else if (code->function->is_unnamed)
        frame.identity = 1 + (module->content_hash ? AILMENT_UNNAMED : AILMENT_UNREADABLE);
    return frame;
}

const struct grouping ailment_grouping = {"health", "MODULE", .frame_of = by_health, NEIGHBOURS_MERGE};

static void charge(struct ailments *all, const struct profile_frame *frame, enum ailment_kind kind, uint64_t samples)
{
    /* A profile's modules and paths are shared text. */
    vector_each (known, all) {
        if (known->module == frame->module && known->path == frame->file && known->kind == kind) {
            known->samples += samples;
            return;
        }
    }
    vector_push(all, {frame->module, frame->file, kind, samples});
}

static int compare_ailments(const void *left, const void *right)
{
    const struct ailment *a = left, *b = right;
    return a->samples != b->samples ? COMPARE(b->samples, a->samples) : strcmp(a->path, b->path);
}

void find_ailments(const struct profile *profile, struct ailments *out)
{
    scoped(memory) uint64_t *ending_in = xcalloc(profile->frames.count, sizeof(*ending_in));
    vector_each (stack, &profile->stacks) {
        uint32_t node = stack->node;
        while (profile_frame_of(profile, node)->origin == ORIGIN_KERNEL)
            node = profile->nodes.at[node].parent;
        ending_in[profile->nodes.at[node].frame] += stack->self.count;
    }
    for (size_t id = 1; id < profile->frames.count; id++) {
        const struct profile_frame *frame = &profile->frames.at[id];
        if (frame->identity && frame->origin != ORIGIN_MARKER && ending_in[id])
            charge(out, frame, (enum ailment_kind)(frame->identity - 1), ending_in[id]);
    }
    scoped(memory) struct tally *totals = profile_totals(profile);
    for (uint32_t node = 1; node < profile->nodes.count; node++) {
        const struct profile_frame *above = profile_frame_of(profile, profile->nodes.at[node].parent);
        if (above->origin == ORIGIN_MARKER)
            charge(out, profile_frame_of(profile, node), (enum ailment_kind)(above->identity - 1), totals[node].count);
    }
    vector_sort(out, compare_ailments);
}
