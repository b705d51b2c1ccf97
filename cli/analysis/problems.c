#include "cli/analysis/problems.h"

#include "common/name_parts.h"
#include "common/text.h"

/* The function that runs an interpreter's frames. Theirs take its place, unless the version is not known. */
static const struct {
    const char *name;
    enum code_source source;
} interpreter_loops[] = {
    {"_PyEval_EvalFrameDefault", FROM_PYTHON},
    {"Perl_runops_standard", FROM_PERL},
    {"ruby_run_node", FROM_RUBY},
    {"execute_ex", FROM_PHP},
};

/* FROM_ANYWHERE for any other function. */
static enum code_source interpreter_of_loop(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(interpreter_loops); i++)
        if (!strcmp(name, interpreter_loops[i].name))
            return interpreter_loops[i].source;
    return FROM_ANYWHERE;
}

/* Groups code by module and by problem. A frame's identity is 1 + its enum problem_kind, or 0 if it has no problem. */
static struct profile_frame by_health(const struct code *code, struct buffer *scratch __attribute__((unused)))
{
    const struct module *module = code->module;
    struct profile_frame frame = {.name = "", .module = module->name, .file = module->path, .origin = module->origin};
    if (module->origin == ORIGIN_MARKER)
        frame.identity = 1 + (strcmp(code->function->name, MARKER_TRUNCATED) ? PROBLEM_INCOMPLETE : PROBLEM_TRUNCATED);
    else if (!strcmp(code->function->name, TOO_MANY_NAMES))
        frame.identity = 1 + PROBLEM_TOO_MANY_NAMES;
    else if (module->origin == ORIGIN_JIT &&
             (!strcmp(code->function->name, UNNAMED_JIT) || !strcmp(code->function->name, UNRECOGNISED_INLINING)))
        frame.identity = 1 + PROBLEM_GENERATED;
    else if (module->origin == ORIGIN_NATIVE && interpreter_of_loop(code->function->name))
        frame.identity = 1 + PROBLEM_RUNTIME;
    else if (!strcmp(code->function->name, UNKNOWN_GO_CALL))
        frame.identity = 1 + PROBLEM_GO_TABLE;
    else if (code->function->is_unnamed)
        frame.identity = 1 + (module->content_hash ? PROBLEM_UNNAMED : PROBLEM_UNREADABLE);
    if (frame.identity == 1 + PROBLEM_RUNTIME)
        frame.name = code->function->name;
    return frame;
}

const struct grouping problem_grouping = {"health", "MODULE", .frame_of = by_health, NEIGHBOURS_MERGE};

static bool is_node(const char *module)
{
    return !strcmp(module, "node") || !strcmp(module, "nodejs") || text_starts_with(module, "libnode.so");
}

static bool is_packaged(const char *path)
{
    return (text_starts_with(path, "/usr/") && !text_starts_with(path, "/usr/local/")) ||
           text_starts_with(path, "/lib/") || text_starts_with(path, "/lib64/") || text_starts_with(path, "/bin/") ||
           text_starts_with(path, "/sbin/");
}

static enum code_source source_of_module(const struct profile_frame *frame)
{
    const char *module = frame->module;
    if (!strcmp(module, "[java]") || !strcmp(module, "[jvm]"))
        return FROM_JVM;
    if (frame->origin == ORIGIN_JIT)
        return FROM_JIT;
    if (frame->origin != ORIGIN_NATIVE || *frame->file != '/')
        return FROM_ANYWHERE;
    if (frame->identity == 1 + PROBLEM_UNREADABLE)
        return FROM_LOST_FILE;
    if (!strcmp(module, "libjvm.so"))
        return FROM_JVM;
    return is_node(module) ? FROM_NODE : is_packaged(frame->file) ? FROM_PACKAGE : FROM_OWN_FILE;
}

static void add_problem(struct problems *all, const struct profile_frame *frame, enum problem_kind kind,
                        uint64_t samples)
{
    enum code_source source = source_of_module(frame);
    /* A profile interns its modules and paths, so their addresses can be compared. */
    vector_each (known, all) {
        if (known->module == frame->module && known->path == frame->file && known->kind == kind &&
            known->source == source) {
            known->samples += samples;
            return;
        }
    }
    vector_push(all, {frame->module, frame->file, kind, source, samples});
}

static bool is_gap(const struct profile_frame *frame)
{
    return frame->module && !strcmp(frame->module, MISSING_FRAMES);
}

/* Unwinding stopped at the node, and not in the interpreter's frames that lie between it and the stack's marker. */
static void move_problem_below_gap(const struct profile *profile, uint32_t node, struct tally *totals,
                                   struct problems *out)
{
    uint32_t outermost = node;
    while (outermost && profile_frame_of(profile, profile->nodes.at[outermost].parent)->origin != ORIGIN_MARKER)
        outermost = profile->nodes.at[outermost].parent;
    if (!outermost)
        return;
    totals[outermost].count -= totals[node].count;
    add_problem(out, profile_frame_of(profile, node), PROBLEM_INCOMPLETE, totals[node].count);
}

static int compare_problems(const void *left, const void *right)
{
    const struct problem *a = left, *b = right;
    if (a->samples != b->samples)
        return COMPARE(b->samples, a->samples);
    return *a->path || *b->path ? strcmp(a->path, b->path) : strcmp(a->module, b->module);
}

/* What a program's stacks show of its runtime. */
enum runtime_hint {
    HINT_UNNAMED_JIT = 1 << 0,
    HINT_LOOP = 1 << 1,
    HINT_INTERPRETED = 1 << 2,
    HINT_JVM = 1 << 3,
    HINT_JAVA = 1 << 4,
    HINT_NODE = 1 << 5,
    HINT_JAVASCRIPT = 1 << 16,
    HINT_DOTNET = 1 << 6,
    HINT_DOTNET_STUB =
        1 << 17, /* Without the runtime's library, it shows that the program has the runtime in itself. */
    HINT_TOO_MANY_NAMES = 1 << 7,
    HINT_NAMED_JIT = 1 << 8,
    HINT_LUAJIT = 1 << 9,
    HINT_PCRE = 1 << 10,
    HINT_MISREAD_JAVA = 1 << 11,
};

static unsigned hints_of(const struct profile_frame *frame)
{
    const char *module = frame->module;
    return (frame->identity == 1 + PROBLEM_GENERATED ? HINT_UNNAMED_JIT : 0) |
           (frame->identity == 1 + PROBLEM_TOO_MANY_NAMES ? HINT_TOO_MANY_NAMES : 0) |
           (frame->identity == 1 + PROBLEM_RUNTIME ? HINT_LOOP : 0) |
           (frame->origin == ORIGIN_INTERPRETED ? HINT_INTERPRETED : 0) | (strcmp(module, "libjvm.so") ? 0 : HINT_JVM) |
           (strcmp(module, "[java]") ? 0
            : frame->identity        ? HINT_MISREAD_JAVA
                                     : HINT_JAVA) |
           (is_node(module) ? HINT_NODE : 0) | (strcmp(module, "[javascript]") ? 0 : HINT_JAVASCRIPT) |
           (frame->origin == ORIGIN_JIT && !frame->identity ? HINT_NAMED_JIT : 0) |
           (strstr(module, "luajit") ? HINT_LUAJIT : 0) | (text_starts_with(module, "libpcre") ? HINT_PCRE : 0) |
           (strcmp(module, "libcoreclr.so") ? 0 : HINT_DOTNET) | (strcmp(module, "[dotnet]") ? 0 : HINT_DOTNET_STUB);
}

struct program {
    unsigned hints;
    enum code_source interpreter;
    uint64_t in_unnamed_jit, in_named_jit, in_bare_loop, in_interpreted, in_refused; /* samples */
};

static enum code_source source_of_generated(const struct program *program)
{
    unsigned hints = program->hints;
    return hints & (HINT_JVM | HINT_MISREAD_JAVA)                ? FROM_JVM
           : hints & HINT_JAVASCRIPT                             ? FROM_JAVASCRIPT
           : hints & HINT_DOTNET                                 ? FROM_DOTNET
           : hints & HINT_DOTNET_STUB                            ? FROM_DOTNET_BUNDLE
           : program->in_named_jit > 2 * program->in_unnamed_jit ? FROM_NAMING_JIT
           : hints & HINT_NODE                                   ? FROM_NODE
           : hints & HINT_LUAJIT                                 ? FROM_LUAJIT
           : hints & HINT_PCRE                                   ? FROM_PCRE
                                                                 : FROM_JIT;
}

static void add_runtime_problems(struct problems *all, const char *name, const struct program *program)
{
    unsigned hints = program->hints;
    enum problem_kind kind =
        hints & HINT_MISREAD_JAVA || (hints & HINT_JVM && !(hints & HINT_JAVA)) ? PROBLEM_RUNTIME : PROBLEM_GENERATED;
    if (program->in_unnamed_jit)
        vector_push(all, {name, "", kind, source_of_generated(program), program->in_unnamed_jit});
    if (program->in_refused)
        vector_push(all, {name, "", PROBLEM_TOO_MANY_NAMES, FROM_ANYWHERE, program->in_refused});
    /* A few samples under the same name may be those of another interpreter, such as the fork that started it. */
    if (program->in_bare_loop > 4 * program->in_interpreted)
        vector_push(all, {name, "", PROBLEM_RUNTIME, program->interpreter, program->in_bare_loop});
}

static void find_runtime_problems(const struct profile *profile, struct problems *out)
{
    scoped(memory) unsigned *hints = xcalloc(profile->frames.count, sizeof(*hints));
    for (size_t id = 1; id < profile->frames.count; id++)
        hints[id] = hints_of(&profile->frames.at[id]);
    scoped(memory) struct program *programs = xcalloc(profile->frames.count, sizeof(*programs));
    vector_each (stack, &profile->stacks) {
        uint32_t node = stack->node;
        unsigned found = 0;
        const char *loop = NULL;
        for (; profile->nodes.at[node].parent != ROOT_NODE; node = profile->nodes.at[node].parent) {
            found |= hints[profile->nodes.at[node].frame];
            loop = hints[profile->nodes.at[node].frame] & HINT_LOOP ? profile_frame_of(profile, node)->name : loop;
        }
        struct program *program = &programs[profile->nodes.at[node].frame];
        program->hints |= found;
        program->interpreter = loop ? interpreter_of_loop(loop) : program->interpreter;
        program->in_unnamed_jit += found & HINT_UNNAMED_JIT ? stack->self.count : 0;
        program->in_named_jit += found & HINT_NAMED_JIT ? stack->self.count : 0;
        program->in_refused += found & HINT_TOO_MANY_NAMES ? stack->self.count : 0;
        program->in_interpreted += found & HINT_INTERPRETED ? stack->self.count : 0;
        program->in_bare_loop += found & HINT_LOOP && !(found & HINT_INTERPRETED) ? stack->self.count : 0;
    }
    for (size_t id = 1; id < profile->frames.count; id++)
        add_runtime_problems(out, profile->frames.at[id].name, &programs[id]);
}

void find_problems(const struct profile *profile, struct problems *out)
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
        if ((frame->identity == 1 + PROBLEM_UNNAMED || frame->identity == 1 + PROBLEM_UNREADABLE ||
             frame->identity == 1 + PROBLEM_GO_TABLE) &&
            ending_in[id])
            add_problem(out, frame, (enum problem_kind)(frame->identity - 1), ending_in[id]);
    }
    scoped(memory) struct tally *totals = profile_totals(profile);
    for (uint32_t node = 1; node < profile->nodes.count; node++)
        if (is_gap(profile_frame_of(profile, profile->nodes.at[node].parent)))
            move_problem_below_gap(profile, node, totals, out);
    for (uint32_t node = 1; node < profile->nodes.count; node++) {
        const struct profile_frame *above = profile_frame_of(profile, profile->nodes.at[node].parent);
        if (above->origin == ORIGIN_MARKER && totals[node].count)
            add_problem(out, profile_frame_of(profile, node), (enum problem_kind)(above->identity - 1),
                        totals[node].count);
    }
    find_runtime_problems(profile, out);
    vector_sort(out, compare_problems);
}
