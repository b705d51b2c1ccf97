#include "cli/formats/importer.h"

#include <sys/param.h>

#include "common/progress.h"
#include "common/text.h"

/* Each is far enough below 2^63 that sums over inputs, and differences of those, fit. */
#define WEIGHT_MAX INT64_C(9000000000000000000)
#define COUNT_MAX (WEIGHT_MAX / UNTIMED_WEIGHT)

enum {
    LAST_ROOTLESS_FUNCTION = 2, /* the two markers are interned first */
    PART_NODES = 1 << 14,
};

struct importer importer_start(const struct input *input, const struct query *query, struct profile *profile)
{
    struct importer importer = {input, query, profile, .extent = NO_TIME};
    string_pool_intern(&importer.functions, MARKER_INCOMPLETE "\n");
    string_pool_intern(&importer.functions, MARKER_TRUNCATED "\n");
    scoped(memory) char *boot_id = xasprintf("%016lx", hash_string(input->path, 0));
    importer.boot_id = importer_text(&importer, slice_of(boot_id));
    importer.host = query->hides_paths || input_has_key(input, "host") ? "" : input->path;
    return importer;
}

void importer_cleanup(struct importer *importer)
{
    vector_free(&importer->stack);
    vector_free(&importer->owners);
    id_map_free(&importer->owner_positions);
    id_map_free(&importer->link_positions);
    string_pool_free(&importer->functions);
    string_pool_free(&importer->texts);
    vector_free(&importer->links);
    name_parts_cleanup(&importer->parts);
    vector_free(&importer->text);
    vector_free(&importer->scratch);
}

const char *importer_text(struct importer *importer, struct slice text)
{
    text = slice_cut(text, SYMBOL_LENGTH_MAX);
    return string_pool_text(&importer->texts, string_pool_intern_bytes(&importer->texts, text.at, slice_length(text)));
}

static const char *or_blank(const char *text)
{
    return text ? text : "";
}

static bool is_marker(const char *name)
{
    return !strcmp(name, MARKER_INCOMPLETE) || !strcmp(name, MARKER_TRUNCATED) || !strcmp(name, MARKER_SMALL_CALLS);
}

/* `[ext4]` is one, as is any name in brackets that is not known to be in user space. */
static bool is_kernel_module(const char *name)
{
    static const char *const in_user_space[] = {"[vdso", "[vsyscall", "[vectors",    "[anon",
                                                "[heap", "[stack",    "[uprobes",    "[jit",
                                                "[JIT",  "[unknown",  MISSING_FRAMES};
    for (size_t i = 0; i < COUNT_OF(in_user_space); i++)
        if (text_starts_with(name, in_user_space[i]))
            return false;
    return *name == '[' || text_ends_with(name, ".ko") || strstr(name, ".ko.");
}

static struct module module_of(const struct foreign_frame *frame)
{
    if (is_marker(frame->name))
        return (struct module){ORIGIN_MARKER, "", "", "", 0, ""};
    const char *path = or_blank(frame->module_path), *name = basename(path);
    struct module module = {frame->origin, name, path, or_blank(frame->build_id), 0, or_blank(frame->layout)};
    /* The kernel has the name that it has in a database, so that the two compare. */
    if (text_starts_with(name, "[kernel") || text_starts_with(name, "vmlinux") ||
        (!*name && frame->origin == ORIGIN_KERNEL))
        module.name = KERNEL_MODULE;
    if (is_kernel_module(module.name))
        module.origin = ORIGIN_KERNEL;
    else if (!strcmp(name, JIT_MODULE) || (text_starts_with(name, "perf-") && text_ends_with(name, ".map")))
        module.origin = ORIGIN_JIT;
    return module;
}

static uint32_t group_frame(struct importer *importer, const struct foreign_frame *frame, const struct module *module)
{
    struct function function = {frame->name, frame->name, or_blank(frame->linkage_name), frame->namespace_name,
                                .line = frame->definition_line};
    if (!frame->namespace_name) {
        name_split_foreign(frame->name, &importer->parts);
        function.name = buffer_text(&importer->parts.name);
        importer->text.count = 0;
        buffer_append(&importer->text, function.name, importer->parts.namespace_length);
        function.namespace_name = buffer_text(&importer->text);
    }
    struct code code = {.function = &function,
                        .module = module,
                        .file = or_blank(frame->file),
                        .line = frame->line,
                        .definition_file = or_blank(frame->definition_file),
                        .is_inlined = frame->is_inlined,
                        .offset = frame->offset};
    uint32_t id = query_frame(importer->query, importer->profile, &code, &importer->scratch);
    profile_note_spelling(importer->profile, id, function.name, frame->name);
    return id;
}

struct link importer_link(struct importer *importer, const struct foreign_frame *frame)
{
    struct module module = module_of(frame);
    importer->has_lines |= frame->file && *frame->file;
    importer->text.count = 0;
    buffer_put(&importer->text, frame->name);
    buffer_put(&importer->text, "\n");
    buffer_put(&importer->text, module.name);
    uint32_t function = string_pool_intern(&importer->functions, buffer_text(&importer->text));
    return (struct link){importer->query->grouping ? group_frame(importer, frame, &module) : 0, function};
}

struct owner importer_nobody(const struct importer *importer)
{
    return (struct owner){{.name = "", .program = ""}, {.host = importer->host, .boot_id = ""}, {0}};
}

struct imported_owner *importer_find_owner(struct importer *importer, uint64_t key, bool *is_new)
{
    uint32_t position = id_map_intern(&importer->owner_positions, key, (uint32_t)importer->owners.count + 1);
    *is_new = position > importer->owners.count;
    vector_pad(&importer->owners, position);
    return &importer->owners.at[position - 1];
}

struct imported_owner importer_match_owner(const struct importer *importer, const struct owner *owner)
{
    const struct conditions *conditions = &importer->query->selection.conditions;
    return (struct imported_owner){*owner, .is_wanted = selection_wants_thread(&importer->query->selection, owner) &&
                                                        conditions_hold_for_sample(conditions, owner)};
}

static struct error *weigh(const struct importer *importer, struct foreign_sample sample, struct tally *out)
{
    const struct coverage *coverage = &importer->profile->coverage;
    bool is_time = !*importer->input->measure.unit;
    int64_t amount = is_time && coverage->is_untimed ? (int64_t)sample.count : sample.amount;
    int64_t most = coverage->is_untimed ? COUNT_MAX : WEIGHT_MAX;
    if (sample.count <= COUNT_MAX && amount <= most) {
        *out =
            (struct tally){sample.count, coverage->is_untimed ? amount * UNTIMED_WEIGHT + sample.thousandths : amount};
        if (coverage->total.weight <= WEIGHT_MAX - out->weight && coverage->selected <= COUNT_MAX - sample.count)
            return NULL;
    }
    return error_new("the counts add up to more than %g; scale them down", (double)COUNT_MAX);
}

static uint32_t place_stack(struct importer *importer, uint32_t group)
{
    if (!importer->query->grouping)
        return group;
    const struct link *link = vector_last(&importer->stack);
    uint32_t node = profile_child(importer->profile, group, link->frame);
    for (; link > importer->stack.at; link--)
        node =
            query_enter(importer->query, importer->profile, node, link[-1].frame, link[-1].function == link->function);
    return node;
}

static struct error *add_selected(struct importer *importer, struct imported_owner *imported,
                                  struct foreign_sample sample)
{
    struct profile *profile = importer->profile;
    struct tally tally = {0};
    TRY(weigh(importer, sample, &tally));
    if (!importer->stack.count)
        importer_push(importer, importer_link(importer, &(struct foreign_frame){.name = UNKNOWN_FUNCTION}));
    if (!imported->group)
        imported->group = 1 + split_node(&importer->query->splits, &imported->owner, profile);
    uint32_t node = place_stack(importer, imported->group - 1);
    profile_add(profile, node, tally);
    profile->coverage.selected += tally.count;
    profile->coverage.incomplete += vector_last(&importer->stack)->function <= LAST_ROOTLESS_FUNCTION ? tally.count : 0;
    if (importer->query->keeps_samples) {
        if (!imported->thread)
            imported->thread = thread_frame(&imported->owner, profile);
        vector_push(&profile->samples, {sample.time, tally.weight, node, imported->thread, tally.count});
    }
    if (profile->nodes.count > PART_NODES)
        profile_offer_part(profile);
    progress_count(tally.count);
    return NULL;
}

struct error *importer_add(struct importer *importer, struct imported_owner *imported, struct foreign_sample sample)
{
    if (importer->stack.count > IMPORT_DEPTH_MAX)
        return error_new("a stack has more than %d frames; shorten it", IMPORT_DEPTH_MAX);
    importer->frames_read += importer->stack.count;
    if (importer->frames_read > IMPORT_FRAMES_FREE + IMPORT_FRAMES_PER_BYTE * reader_left(&importer->input->bytes))
        return error_new("its stacks have more than %d frames for each of its bytes; leave out the inlined ones",
                         IMPORT_FRAMES_PER_BYTE);
    struct window *extent = &importer->extent, window = importer->query->selection.window;
    bool is_selected = imported->is_wanted;
    if (importer->input->contents & INPUT_HAS_TIMES) {
        int64_t length = *importer->input->measure.unit ? 0 : MIN(sample.amount, INT64_MAX - 1 - sample.time);
        *extent = window_join(*extent, (struct window){sample.time, sample.time + MAX(length, 1)});
        is_selected &= sample.time >= window.since && sample.time < window.until;
    }
    struct error *error = is_selected ? add_selected(importer, imported, sample) : NULL;
    importer->stack.count = 0;
    return error;
}

void importer_finish(struct importer *importer)
{
    const struct query *query = importer->query;
    struct coverage *coverage = &importer->profile->coverage;
    struct window extent = importer->extent, asked = query->selection.window;
    struct window covered = window_overlap(extent, asked);
    if (extent.since < extent.until) {
        coverage->has_own_clock |= extent.since < EARLIEST_DATE;
        coverage->imported = window_join(coverage->imported, extent);
    }
    if (covered.since < covered.until) {
        profile_cover(importer->profile, covered);
        if (importer->input->contents & INPUT_HAS_DURATION)
            vector_push(&coverage->sampled, covered);
    }
    const struct grouping *by = query->grouping;
    if (by && (by->has_place || (by->uses_lines && by->spans_modules)) && !importer->has_lines && coverage->selected)
        log_line("%s has no source files or lines", importer->input->path);
}
