#include "cli/analysis/align.h"

#include "cli/analysis/moves.h"
#include "cli/analysis/reshape.h"
#include "common/error.h"
#include "common/hash.h"

enum {
    PAIRS_MENTIONED = 3
};

struct module_pair {
    const char *before, *after;
};

struct alignment {
    const struct grouping *grouping;
    const struct profile *base, *later;
    struct moves moves;
    VECTOR(struct module_pair) modules;
    struct buffer scratch;
};

static void alignment_cleanup(struct alignment *alignment)
{
    moves_cleanup(&alignment->moves);
    vector_free(&alignment->modules);
    vector_free(&alignment->scratch);
}

/* Gives a frame for each module, by a hash of its name. */
static void list_modules(const struct profile *profile, struct id_map *out)
{
    for (uint32_t id = 1; id < profile->frames.count; id++)
        id_map_intern(out, hash_string(profile->frames.at[id].module, 0), id);
}

/* Gives a frame for each module that the other side lacks, by its name without versions; UINT32_MAX if there are two.
 */
static void list_own_modules(const struct profile *profile, const struct id_map *own, const struct id_map *others,
                             struct id_map *out)
{
    id_map_each (slot, own) {
        uint64_t family = hash_without_versions(profile->frames.at[slot->id].module);
        if (!id_map_get(others, slot->key))
            id_map_set(out, family, id_map_get(out, family) ? UINT32_MAX : slot->id);
    }
}

static void pair_modules(struct alignment *alignment)
{
    scoped(id_map) struct id_map before = {0}, after = {0}, gone = {0}, new = {0};
    list_modules(alignment->base, &before);
    list_modules(alignment->later, &after);
    list_own_modules(alignment->base, &before, &after, &gone);
    list_own_modules(alignment->later, &after, &before, &new);
    id_map_each (slot, &gone) {
        uint32_t successor = id_map_get(&new, slot->key);
        if (slot->id != UINT32_MAX && successor && successor != UINT32_MAX)
            vector_push(&alignment->modules,
                        {alignment->base->frames.at[slot->id].module, alignment->later->frames.at[successor].module});
    }
}

/* A profile interns its modules' names, so their addresses can be compared. */
static void follow_module(const struct alignment *alignment, struct profile_frame *frame)
{
    vector_each (pair, &alignment->modules) {
        if (pair->before != frame->module)
            continue;
        if (!strcmp(frame->name, frame->module))
            frame->name = frame->bare_name = pair->after;
        frame->module = pair->after;
    }
}

/* Of the functions of one name in a file, the last that starts by that line. */
static const struct source_function *function_at(const struct profile *profile, const struct source_function *function,
                                                 uint32_t line)
{
    const struct source_function *best = NULL;
    for (; function; function = profile_next_namesake(profile, function))
        if (function->line && function->line <= line && (!best || function->line > best->line))
            best = function;
    return best;
}

/* The line at which that overload starts, or 0 if it is not there exactly once. */
static uint32_t sole_start(const struct profile *profile, const struct source_function *function, uint64_t instance)
{
    uint32_t line = 0;
    for (; function; function = profile_next_namesake(profile, function)) {
        if (!function->line || function->instance != instance)
            continue;
        if (line)
            return 0;
        line = function->line;
    }
    return line;
}

/* A line keeps its distance from the start of its function. */
static uint32_t follow_line(const struct alignment *alignment, const struct profile *profile,
                            const struct profile_frame *frame, const char *new_file)
{
    const struct source_function *namesakes = profile_source_function(profile, frame->file, frame->bare_name);
    const struct source_function *function = function_at(profile, namesakes, frame->line);
    if (!function || function->is_anonymous || !sole_start(profile, namesakes, function->instance))
        return frame->line;
    const struct profile *later = alignment->later;
    uint32_t start = sole_start(later, profile_source_function(later, new_file, frame->bare_name), function->instance);
    return start ? start + (frame->line - function->line) : frame->line;
}

/* A folder's row has no last `/`, and `.` also stands for files that have no folder. */
static const char *follow_folder(struct alignment *alignment, const char *folder)
{
    scoped(memory) char *path = xasprintf("%s/", strcmp(folder, "/") != 0 ? folder : "");
    const char *moved = moves_follow(&alignment->moves, path);
    if (!strcmp(moved, "./"))
        moved = moves_follow(&alignment->moves, "");
    if (strlen(moved) < 2)
        return *moved ? moved : ".";
    buffer_append(&alignment->scratch, moved, strlen(moved) - 1);
    return buffer_text(&alignment->scratch);
}

static struct profile_frame aligned_frame(struct alignment *alignment, const struct profile *profile,
                                          struct profile_frame frame)
{
    const struct grouping *grouping = alignment->grouping;
    alignment->scratch.count = 0;
    follow_module(alignment, &frame);
    if (grouping->has_place && *frame.file) {
        const char *file = moves_follow(&alignment->moves, frame.file);
        uint32_t line = follow_line(alignment, profile, &frame, file);
        frame.name = frame.bare_name;
        return frame_with_place(frame, file, line, &alignment->scratch);
    }
    if (grouping->uses_lines && grouping->spans_modules)
        frame.name = frame.bare_name = grouping->names_folders ? follow_folder(alignment, frame.name)
                                                               : moves_follow(&alignment->moves, frame.name);
    return frame;
}

static void align_side(struct alignment *alignment, struct profile *profile)
{
    size_t count = profile->frames.count;
    scoped(memory) uint32_t *new_ids = xcalloc(count, sizeof(*new_ids));
    bool has_changed = false;
    for (uint32_t id = 1; id < count; id++) {
        struct profile_frame old = profile->frames.at[id], new = aligned_frame(alignment, profile, old);
        bool is_same = new.module == old.module && !strcmp(new.name, old.name) && !strcmp(new.file, old.file);
        new_ids[id] = is_same ? id : profile_frame_id(profile, new);
        has_changed |= !is_same;
    }
    if (has_changed)
        reshape_rename(profile, new_ids, alignment->grouping->neighbours == NEIGHBOURS_MERGE);
}

static void mention_pairs(const struct alignment *alignment)
{
    const struct moves *moves = &alignment->moves;
    size_t count = 0;
    vector_each (move, &moves->found)
        if (count++ < PAIRS_MENTIONED)
            log_line("files in '%s' count as those in '%s'", string_pool_text(&moves->texts, move->from),
                     string_pool_text(&moves->texts, move->to));
    vector_each (pair, &alignment->modules)
        if (count++ < PAIRS_MENTIONED)
            log_line("the module %s counts as %s", pair->before, pair->after);
    if (count > PAIRS_MENTIONED)
        log_line("%zu more are paired likewise", count - PAIRS_MENTIONED);
}

void align_profiles(struct profile *base, struct profile *later, const struct grouping *grouping)
{
    scoped(alignment) struct alignment alignment = {.grouping = grouping, .base = base, .later = later};
    moves_find(&alignment.moves, base, later);
    pair_modules(&alignment);
    mention_pairs(&alignment);
    if (base->source_functions.count || alignment.modules.count)
        align_side(&alignment, base);
    if (alignment.moves.found.count)
        align_side(&alignment, later);
}
