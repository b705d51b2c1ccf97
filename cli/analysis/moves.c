#include "cli/analysis/moves.h"

#include <ctype.h>
#include <limits.h>

#include "common/hash.h"
#include "common/radix_sort.h"

enum {
    SHORTEST_DATE = 6,
    SHORTEST_HEX_HASH = 7, /* git's */
    SHORTEST_HASH = 16,    /* in any other alphabet */
    /* More files than this with one name and one function tell nothing, and would make too many pairs. */
    NAMESAKES_MAX = 256,
};

static bool is_version(const char *word, size_t length)
{
    size_t digits = 0, hex_digits = 0;
    for (size_t i = 0; i < length; i++) {
        digits += !!isdigit((unsigned char)word[i]);
        hex_digits += !!isxdigit((unsigned char)word[i]);
    }
    bool is_number = digits + (*word == 'v' || *word == 'r') == length;
    return digits && (is_number || digits >= SHORTEST_DATE || length >= SHORTEST_HASH ||
                      (hex_digits == length && length >= SHORTEST_HEX_HASH));
}

uint64_t hash_without_versions(const char *name)
{
    uint64_t hash = 0;
    bool follows_version = false;
    while (*name) {
        size_t length = 0;
        while (isalnum((unsigned char)name[length]))
            length++;
        /* `1.9` and `1.10.2` are each one version. */
        bool is_skipped = length ? is_version(name, length) : follows_version && *name == '.';
        length += !length;
        if (!is_skipped)
            hash = hash_bytes(name, length, hash);
        follows_version = is_skipped;
        name += length;
    }
    return hash;
}

void moves_cleanup(struct moves *moves)
{
    string_pool_free(&moves->texts);
    vector_free(&moves->paths);
    vector_free(&moves->found);
    vector_free(&moves->scratch);
}

static const char *text_of(const struct moves *moves, uint32_t path)
{
    return string_pool_text(&moves->texts, path);
}

/* Adds the path if it is new, and the folders above it. */
static uint32_t path_id(struct moves *moves, const char *text, size_t length)
{
    uint32_t id = length ? string_pool_intern_bytes(&moves->texts, text, length) : 0;
    if (id < moves->paths.count)
        return id;
    vector_push(&moves->paths, {.leader = id});
    const char *slash = memrchr(text, '/', length - 1);
    uint32_t parent = path_id(moves, text, slash ? (size_t)(slash - text) + 1 : 0);
    moves->paths.at[id].parent = parent;
    if (*text != '/' || length > 1) {
        moves->paths.at[id].next_sibling = moves->paths.at[parent].first_child;
        moves->paths.at[parent].first_child = id;
    }
    return id;
}

/* For walks upwards, which end at "" or "/". */
static bool is_top(const struct moves *moves, uint32_t path)
{
    return !path || !strcmp(text_of(moves, path), "/");
}

static bool is_below(const struct moves *moves, uint32_t path, uint32_t folder)
{
    while (path != folder && !is_top(moves, path))
        path = moves->paths.at[path].parent;
    return path == folder;
}

static void mark_side(struct moves *moves, uint32_t file, enum side side)
{
    struct source_path *paths = moves->paths.at;
    bool is_fixed = (paths[file].sides | side) == BOTH_SIDES;
    paths[paths[file].parent].file_sides |= side;
    for (uint32_t path = file;; path = paths[path].parent) {
        paths[path].sides |= side;
        paths[path].has_fixed_file |= is_fixed;
        if (is_top(moves, path))
            return;
    }
}

/* Lists each function's file under a hash of the function's name and the file's. It is odd for a name like `<lambda>`.
 */
static void add_side(struct moves *moves, const struct profile *profile, enum side side, struct keyed_list *uses)
{
    vector_each (function, &profile->source_functions) {
        size_t length = strlen(function->file);
        if (function->namesake || length >= PATH_MAX || function->file[length - 1] == '/')
            continue;
        uint32_t file = path_id(moves, function->file, length);
        mark_side(moves, file, side);
        vector_push(uses, {hash_string(basename(function->file), function->name) << 1 | function->is_anonymous,
                           pair_key(file, side)});
    }
}

static bool are_versions(const struct moves *moves, uint32_t a, uint32_t b)
{
    return hash_without_versions(text_of(moves, a)) == hash_without_versions(text_of(moves, b));
}

static bool have_one_name(const struct moves *moves, uint32_t a, uint32_t b)
{
    return !is_top(moves, a) && !is_top(moves, b) &&
           !strcmp(text_of(moves, a) + strlen(text_of(moves, moves->paths.at[a].parent)),
                   text_of(moves, b) + strlen(text_of(moves, moves->paths.at[b].parent)));
}

struct candidates {
    VECTOR_FIELDS(struct move);
    struct id_map places;
};

static void candidates_cleanup(struct candidates *candidates)
{
    vector_free(candidates);
    id_map_free(&candidates->places);
}

/* Counts a function for the move that would take one file to the other. */
static void count_pair(const struct moves *moves, struct candidates *candidates, uint32_t from, uint32_t to,
                       bool is_anonymous)
{
    const struct source_path *paths = moves->paths.at;
    if (paths[from].sides == BOTH_SIDES && paths[to].sides == BOTH_SIDES)
        return;
    bool stayed = paths[paths[from].parent].file_sides & SIDE_LATER || paths[paths[to].parent].file_sides & SIDE_BASE;
    for (; have_one_name(moves, from, to); to = paths[to].parent)
        from = paths[from].parent;
    if ((stayed || is_anonymous) && !are_versions(moves, from, to))
        return;
    uint32_t place = id_map_intern(&candidates->places, pair_key(from + 1, to), (uint32_t)candidates->count + 1);
    if (place > candidates->count)
        vector_push(candidates, {.from = from, .to = to});
    candidates->at[place - 1].functions++;
}

static void count_pairs(const struct moves *moves, struct keyed_list *uses, struct candidates *out)
{
    radix_sort(uses);
    for (size_t start = 0, end = 0; start < uses->count; start = end) {
        while (end < uses->count && uses->at[end].key == uses->at[start].key)
            end++;
        for (size_t i = start; i < end && end - start <= NAMESAKES_MAX; i++)
            for (size_t j = start; j < end && (uint32_t)uses->at[i].value == SIDE_BASE; j++)
                if ((uint32_t)uses->at[j].value == SIDE_LATER)
                    count_pair(moves, out, (uint32_t)(uses->at[i].value >> 32), (uint32_t)(uses->at[j].value >> 32),
                               uses->at[i].key & 1);
    }
}

/* Whether one of its folders is on both sides, as when a window holds the deploy itself. */
static bool is_partial(const struct moves *moves, const struct move *move)
{
    return moves->paths.at[move->from].sides == BOTH_SIDES || moves->paths.at[move->to].sides == BOTH_SIDES;
}

static size_t depth_of(const struct moves *moves, const struct move *move)
{
    size_t depth = 0;
    for (uint32_t path = move->from; !is_top(moves, path); path = moves->paths.at[path].parent)
        depth++;
    for (uint32_t path = move->to; !is_top(moves, path); path = moves->paths.at[path].parent)
        depth++;
    return depth;
}

/* A move of a folder comes before any of those below it. */
static int compare_likeliest_first(const void *left, const void *right, void *moves)
{
    const struct move *a = left, *b = right;
    int order = COMPARE(depth_of(moves, a), depth_of(moves, b));
    order = order ? order : COMPARE(is_partial(moves, a), is_partial(moves, b));
    order = order ? order : COMPARE(b->functions, a->functions);
    return order ? order : COMPARE(pair_key(a->from, a->to), pair_key(b->from, b->to));
}

/* Where `path`, which is below the move's old folder, would be after it. */
static uint32_t moved_path(struct moves *moves, struct move move, uint32_t path)
{
    moves->scratch.count = 0;
    buffer_put(&moves->scratch, text_of(moves, move.to));
    buffer_put(&moves->scratch, text_of(moves, path) + strlen(text_of(moves, move.from)));
    return path_id(moves, buffer_text(&moves->scratch), moves->scratch.count);
}

/* Versions that live side by side, such as `api/v1` and `api/v2`, are different code. */
static bool is_new_version(const struct moves *moves, struct move move)
{
    const struct source_path *from = &moves->paths.at[move.from], *to = &moves->paths.at[move.to];
    if (!is_partial(moves, &move))
        return true;
    return from->sides != to->sides && !from->has_moved && !to->has_moved &&
           moves->paths.at[from->parent].file_sides != BOTH_SIDES;
}

/* One function is too little to pair two folders of a tree that has stayed where it was. */
static bool is_renamed(const struct moves *moves, struct move move)
{
    uint32_t tree = move.from;
    while (!is_top(moves, tree) && !is_below(moves, move.to, tree))
        tree = moves->paths.at[tree].parent;
    bool is_in_fixed_tree =
        moves->paths.at[tree].has_fixed_file && (tree ? !is_top(moves, tree) : is_below(moves, move.to, 0));
    return !moves->paths.at[move.from].has_moved && !moves->paths.at[move.to].has_moved &&
           (move.functions > 1 || !is_in_fixed_tree);
}

static bool is_credible(struct moves *moves, struct move move)
{
    if (moves->paths.at[move.from].is_carried || moves->paths.at[move.to].is_carried)
        return false;
    /* Within a tree that moved, only versions may change too. */
    vector_each (outer, &moves->found)
        if (is_below(moves, move.from, outer->from) && is_below(moves, move.to, outer->to))
            return are_versions(moves, moved_path(moves, *outer, move.from), move.to);
    return are_versions(moves, move.from, move.to) ? is_new_version(moves, move) : is_renamed(moves, move);
}

static uint32_t leader_of(struct moves *moves, uint32_t path)
{
    struct source_path *paths = moves->paths.at;
    while (paths[path].leader != path)
        path = paths[path].leader = paths[paths[path].leader].leader;
    return path;
}

/* The newest path leads: one that only the later side has, and among those the highest version. */
static void join(struct moves *moves, uint32_t a, uint32_t b)
{
    static const int newness[] = {[SIDE_BASE] = 1, [BOTH_SIDES] = 2, [SIDE_LATER] = 3};
    a = leader_of(moves, a);
    b = leader_of(moves, b);
    int order = COMPARE(newness[moves->paths.at[a].sides], newness[moves->paths.at[b].sides]);
    bool a_leads = (order ? order : strverscmp(text_of(moves, a), text_of(moves, b))) > 0;
    moves->paths.at[a_leads ? b : a].leader = a_leads ? a : b;
}

/* Joins the path, and all below it, with what is at the same place in the new folder. */
static void carry(struct moves *moves, struct move move, uint32_t path, bool takes_all)
{
    uint32_t moved = moved_path(moves, move, path);
    struct source_path *old = &moves->paths.at[path], *new = &moves->paths.at[moved];
    if (!new->sides || !old->sides)
        return;
    bool has_left = (old->sides == SIDE_BASE && new->sides == SIDE_LATER) ||
                    (old->file_sides == SIDE_BASE && new->file_sides == SIDE_LATER);
    if (takes_all || has_left) {
        old->is_carried |= path != move.from;
        new->is_carried |= path != move.from;
        join(moves, path, moved);
    }
    for (uint32_t child = old->first_child; child; child = moves->paths.at[child].next_sibling)
        carry(moves, move, child, takes_all);
}

void moves_find(struct moves *moves, const struct profile *base, const struct profile *later)
{
    scoped(vector) struct keyed_list uses = {0};
    scoped(candidates) struct candidates candidates = {0};
    vector_pad(&moves->paths, 1);
    add_side(moves, base, SIDE_BASE, &uses);
    add_side(moves, later, SIDE_LATER, &uses);
    count_pairs(moves, &uses, &candidates);
    if (candidates.count)
        qsort_r(candidates.at, candidates.count, sizeof(*candidates.at), compare_likeliest_first, moves);
    vector_each (move, &candidates) {
        if (!is_credible(moves, *move))
            continue;
        carry(moves, *move, move->from, are_versions(moves, move->from, move->to));
        if (!is_partial(moves, move))
            moves->paths.at[move->from].has_moved = moves->paths.at[move->to].has_moved = true;
        vector_push(&moves->found, *move);
    }
}

const char *moves_follow(struct moves *moves, const char *path)
{
    size_t length = strlen(path);
    return moves->found.count && length < PATH_MAX ? text_of(moves, leader_of(moves, path_id(moves, path, length)))
                                                   : path;
}
