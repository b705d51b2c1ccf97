#include "cli/analysis/align.h"

#include "cli/analysis/moves.h"
#include "cli/analysis/reshape.h"
#include "common/error.h"
#include "common/hash.h"

enum {
    PAIRS_MENTIONED = 3,
    START_DISTANCE_MAX = 500, /* in lines */
};

struct module_pair {
    const char *before, *after;
};

struct alignment {
    const struct grouping *grouping;
    const struct profile *base, *later;
    struct moves moves;
    VECTOR(struct module_pair) modules;
    struct id_map new_starts; /* of the functions of the side in hand, by their file and old start */
    struct buffer scratch;
};

static void alignment_cleanup(struct alignment *alignment)
{
    moves_cleanup(&alignment->moves);
    vector_free(&alignment->modules);
    id_map_free(&alignment->new_starts);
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

/* The named function that the frame is in, if it starts at one known line on each side. */
static const struct source_function *follow_function(struct alignment *alignment, const struct profile *profile,
                                                     const struct profile_frame *frame, uint32_t *new_start)
{
    const struct source_function *namesakes = profile_source_function(profile, frame->file, frame->bare_name);
    const struct source_function *function = function_at(profile, namesakes, frame->line);
    if (!function || function->is_anonymous || !sole_start(profile, namesakes, function->instance))
        return NULL;
    const struct profile *later = alignment->later;
    const char *new_file = moves_follow(&alignment->moves, frame->file);
    *new_start = sole_start(later, profile_source_function(later, new_file, frame->bare_name), function->instance);
    return *new_start ? function : NULL;
}

static uint64_t line_key(const char *file, uint32_t line)
{
    return hash_step(hash_string(file, 0), line);
}

static void list_new_starts(struct alignment *alignment, const struct profile *profile)
{
    id_map_free(&alignment->new_starts);
    for (uint32_t id = 1; id < profile->frames.count; id++) {
        const struct profile_frame *frame = &profile->frames.at[id];
        uint32_t start = 0;
        const struct source_function *function =
            *frame->file ? follow_function(alignment, profile, frame, &start) : NULL;
        if (function)
            id_map_set(&alignment->new_starts, line_key(frame->file, function->line), start);
    }
}

/* A line keeps its distance from the start of its function. In a nameless one, from the nearest start above it. */
static uint32_t follow_line(struct alignment *alignment, const struct profile *profile,
                            const struct profile_frame *frame)
{
    uint32_t start = 0;
    const struct source_function *function = follow_function(alignment, profile, frame, &start);
    if (function)
        return start + (frame->line - function->line);
    function = profile_source_function(profile, frame->file, frame->bare_name);
    if (!function || !function->is_anonymous)
        return frame->line;
    for (uint32_t distance = 0; distance < frame->line && distance < START_DISTANCE_MAX; distance++)
        if ((start = id_map_get(&alignment->new_starts, line_key(frame->file, frame->line - distance))))
            return start + distance;
    return frame->line;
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
        uint32_t line = follow_line(alignment, profile, &frame);
        const char *file = moves_follow(&alignment->moves, frame.file);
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
    list_new_starts(alignment, profile);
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
