#include "cli/analysis/ailments.h"

#include "common/text.h"

/* A frame is a module in one state. Its identity is 1 + the ailment that it may show, or 0. */
static struct profile_frame by_health(const struct code *code, struct buffer *scratch __attribute__((unused)))
{
    const struct module *module = code->module;
    struct profile_frame frame = {.name = "", .module = module->name, .file = module->path, .origin = module->origin};
    if (module->origin == ORIGIN_MARKER)
        frame.identity = 1 + (strcmp(code->function->name, MARKER_TRUNCATED) ? AILMENT_INCOMPLETE : AILMENT_TRUNCATED);
    else if (module->origin == ORIGIN_JIT && !strcmp(code->function->name, UNNAMED_JIT))
        frame.identity = 1 + AILMENT_GENERATED;
    else if (module->origin == ORIGIN_NATIVE && !strcmp(code->function->name, "_PyEval_EvalFrameDefault"))
        frame.identity = 1 + AILMENT_PYTHON;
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
    if (a->samples != b->samples)
        return COMPARE(b->samples, a->samples);
    return *a->path || *b->path ? strcmp(a->path, b->path) : strcmp(a->module, b->module);
}

/* What a program's stacks show of its runtime. */
enum sign {
    SIGN_UNNAMED_JIT = 1 << 0,
    SIGN_CPYTHON = 1 << 1,
    SIGN_INTERPRETED = 1 << 2,
    SIGN_JVM = 1 << 3,
    SIGN_JAVA = 1 << 4,
    SIGN_NODE = 1 << 5,
    SIGN_DOTNET = 1 << 6,
};

static unsigned signs_of(const struct profile_frame *frame)
{
    const char *module = frame->module;
    bool is_node = !strcmp(module, "node") || !strcmp(module, "nodejs") || text_starts_with(module, "libnode.so");
    return (frame->identity == 1 + AILMENT_GENERATED ? SIGN_UNNAMED_JIT : 0) |
           (frame->identity == 1 + AILMENT_PYTHON ? SIGN_CPYTHON : 0) |
           (frame->origin == ORIGIN_INTERPRETED ? SIGN_INTERPRETED : 0) | (strcmp(module, "libjvm.so") ? 0 : SIGN_JVM) |
           (strcmp(module, "[java]") ? 0 : SIGN_JAVA) | (is_node ? SIGN_NODE : 0) |
           (strcmp(module, "libcoreclr.so") ? 0 : SIGN_DOTNET);
}

struct program {
    unsigned signs;
    uint64_t in_unnamed_jit, in_cpython; /* samples */
};

static void charge_program(struct ailments *all, const char *name, const struct program *program)
{
    unsigned signs = program->signs;
    enum ailment_kind kind = signs & SIGN_JVM && !(signs & SIGN_JAVA) ? AILMENT_HOTSPOT
                             : signs & SIGN_NODE                      ? AILMENT_NODE
                             : signs & SIGN_DOTNET                    ? AILMENT_DOTNET
                                                                      : AILMENT_GENERATED;
    if (program->in_unnamed_jit)
        vector_push(all, {name, "", kind, program->in_unnamed_jit});
    if (program->in_cpython && !(signs & SIGN_INTERPRETED))
        vector_push(all, {name, "", AILMENT_PYTHON, program->in_cpython});
}

static void find_ailing_programs(const struct profile *profile, struct ailments *out)
{
    scoped(memory) unsigned *signs = xcalloc(profile->frames.count, sizeof(*signs));
    for (size_t id = 1; id < profile->frames.count; id++)
        signs[id] = signs_of(&profile->frames.at[id]);
    scoped(memory) struct program *programs = xcalloc(profile->frames.count, sizeof(*programs));
    vector_each (stack, &profile->stacks) {
        uint32_t node = stack->node;
        unsigned found = 0;
        for (; profile->nodes.at[node].parent != ROOT_NODE; node = profile->nodes.at[node].parent)
            found |= signs[profile->nodes.at[node].frame];
        struct program *program = &programs[profile->nodes.at[node].frame];
        program->signs |= found;
        program->in_unnamed_jit += found & SIGN_UNNAMED_JIT ? stack->self.count : 0;
        program->in_cpython += found & SIGN_CPYTHON ? stack->self.count : 0;
    }
    for (size_t id = 1; id < profile->frames.count; id++)
        charge_program(out, profile->frames.at[id].name, &programs[id]);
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
        if ((frame->identity == 1 + AILMENT_UNNAMED || frame->identity == 1 + AILMENT_UNREADABLE) && ending_in[id])
            charge(out, frame, (enum ailment_kind)(frame->identity - 1), ending_in[id]);
    }
    scoped(memory) struct tally *totals = profile_totals(profile);
    for (uint32_t node = 1; node < profile->nodes.count; node++) {
        const struct profile_frame *above = profile_frame_of(profile, profile->nodes.at[node].parent);
        if (above->origin == ORIGIN_MARKER)
            charge(out, profile_frame_of(profile, node), (enum ailment_kind)(above->identity - 1), totals[node].count);
    }
    find_ailing_programs(profile, out);
    vector_sort(out, compare_ailments);
}
