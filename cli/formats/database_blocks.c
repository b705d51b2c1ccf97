#include "cli/formats/database_blocks.h"

#include <sys/param.h>

#include "cli/formats/database_frames.h"
#include "cli/formats/database_levels.h"
#include "cli/formats/database_sources.h"
#include "cli/formats/database_sums.h"
#include "common/hash.h"
#include "common/radix_sort.h"
#include "schema/format/location_page.h"

/* Where a block's node went in the profile. */
struct placement {
    uint32_t turn; /* in which this holds */
    uint32_t node;
    uint32_t chain;    /* of its location; 0 until known */
    uint32_t function; /* the innermost there */
    bool incomplete;
};

struct reading {
    struct store_reader *store;
    const struct query *query;
    struct profile *profile;
    struct thread_choice *choice;
    const struct scan_result *result;
    struct id_table groups;           /* by thread; a group is 1 + its node */
    VECTOR(uint32_t) labelled_groups; /* the same for the labelled owners of the block at hand */
    struct id_table thread_frames;
    struct id_map code_pages; /* location pages that are known to hold no marker, with their module */
    struct frame_cache frames;
    struct source_search sources;
    struct place_sums sums;
    VECTOR(struct placement) placements;
    uint32_t turn; /* goes up with each block, and each group in it */
    /* Blocks repeat each other's stacks, and a hash is much cheaper than a walk down a large tree. Like a stack's id in
     * the daemon, its 64 bits alone decide. */
    VECTOR(uint64_t) hashes;      /* of the paths to the block's nodes */
    struct id_map ends;           /* by group and path: 1 + twice the profile's stack, + 1 if the stack is incomplete */
    VECTOR(uint32_t) sample_ends; /* the same for each of `sorted` */
    VECTOR(uint32_t) path;
    struct id_table needs;      /* by location: an enum need */
    VECTOR(uint8_t) node_needs; /* the same for the path to each of the block's nodes */
    struct keyed_list sorted;
    struct latest_profiles latest; /* if the kind is a level */
};

static void reading_cleanup(struct reading *reading)
{
    id_table_cleanup(&reading->groups);
    vector_free(&reading->labelled_groups);
    id_table_cleanup(&reading->thread_frames);
    id_map_free(&reading->code_pages);
    frame_cache_cleanup(&reading->frames);
    source_search_cleanup(&reading->sources);
    place_sums_cleanup(&reading->sums);
    vector_free(&reading->placements);
    vector_free(&reading->hashes);
    id_map_free(&reading->ends);
    vector_free(&reading->sample_ends);
    vector_free(&reading->path);
    id_table_cleanup(&reading->needs);
    vector_free(&reading->node_needs);
    vector_free(&reading->sorted);
    latest_profiles_cleanup(&reading->latest);
}

static bool wants_thread(void *context, uint32_t thread)
{
    return thread_choice_wants(((struct reading *)context)->choice, thread);
}

static bool wants_labels(void *context, uint32_t thread, struct label_set labels)
{
    return thread_choice_wants_labels(((struct reading *)context)->choice, thread, labels);
}

/* The labels stay in their block, so that memory follows the groups and not the sets of labels. */
static struct error *find_group(struct reading *reading, const struct labelled_owners *labelled, uint32_t id,
                                uint32_t *out)
{
    *out = ROOT_NODE;
    if (!reading->query->splits.count)
        return NULL;
    bool is_labelled = id >= LABELLED_OWNER && id - LABELLED_OWNER < labelled->count;
    uint32_t thread = labelled_owners_thread(labelled, id);
    uint32_t *group =
        is_labelled ? &reading->labelled_groups.at[id - LABELLED_OWNER] : id_table_slot(&reading->groups, thread);
    if (!*group) {
        struct owner owner;
        TRY(store_owner(reading->store, thread, &owner));
        if (is_labelled)
            owner.sample_labels = labelled_owners_labels(labelled, id);
        *group = 1 + split_node(&reading->query->splits, &owner, reading->profile);
    }
    *out = *group - 1;
    return NULL;
}

enum marker {
    NO_MARKER,
    NO_ROOT,
    SMALL_CALLS
};

static struct error *find_marker(struct reading *reading, const struct block *block, uint32_t node, enum marker *out)
{
    struct location stored;
    struct module module;
    struct function function;
    uint32_t id = block_place(block, node).location;
    *out = NO_MARKER;
    if (id_map_get(&reading->code_pages, id / PAGE_LOCATIONS))
        return NULL;
    TRY(store_location(reading->store, id, &stored));
    TRY(store_module(reading->store, stored.module, &module));
    if (module.origin != ORIGIN_MARKER) {
        id_map_set(&reading->code_pages, id / PAGE_LOCATIONS, stored.module);
        return NULL;
    }
    TRY(store_function_name(reading->store, stored.frames->function, &function));
    *out = strcmp(function.name, MARKER_SMALL_CALLS) ? NO_ROOT : SMALL_CALLS;
    return NULL;
}

static struct error *find_chain(struct reading *reading, const struct block *block, uint32_t node, uint32_t *chain)
{
    uint32_t id = block->nodes.at[node].location;
    return block->places.count ? frame_cache_place(&reading->frames, block->places.at[id], chain)
                               : frame_cache_chain(&reading->frames, id, chain);
}

/* Climbs from the leaf to the first node already placed under this group, then places the rest on the way back. */
static struct error *place_stack(struct reading *reading, const struct block *block, uint32_t leaf, uint32_t group,
                                 uint32_t *end)
{
    struct placement *placements = reading->placements.at;
    uint32_t *path = reading->path.at, top = leaf;
    size_t length = 0;
    for (; top != NO_NODE && placements[top].turn != reading->turn; top = block->nodes.at[top].parent) {
        placements[top].chain =
            block->places.count ? 0 : frame_cache_peek(&reading->frames, block->nodes.at[top].location);
        path[length++] = top;
    }
    uint32_t node = top == NO_NODE ? group : placements[top].node;
    uint32_t function = top == NO_NODE ? 0 : placements[top].function;
    enum marker at_root = NO_MARKER;
    if (top == NO_NODE && length)
        TRY(find_marker(reading, block, path[length - 1], &at_root));
    bool incomplete = top == NO_NODE ? at_root == NO_ROOT : placements[top].incomplete;
    while (length--) {
        struct placement *place = &placements[path[length]];
        if (reading->query->grouping) {
            if (!place->chain)
                TRY(find_chain(reading, block, path[length], &place->chain));
            for (const struct chain_link *link = &reading->frames.chains.at[place->chain]; link->frame; link++) {
                node = function ? query_enter(reading->query, reading->profile, node, link->frame,
                                              link->function == function)
                                : profile_child(reading->profile, node, link->frame);
                function = link->function;
            }
        }
        *place = (struct placement){reading->turn, node, place->chain, function, incomplete};
    }
    *end = 1 + 2 * profile_stack_at(reading->profile, node) + incomplete;
    return NULL;
}

/* By group and then in the tree's own order, so that placing them moves through memory in one direction. */
static struct error *sort_samples(struct reading *reading, const struct block *block)
{
    struct window sampled = NO_TIME;
    reading->sorted.count = reading->labelled_groups.count = 0;
    vector_pad(&reading->labelled_groups, block->labels.count);
    struct keyed *item = vector_extend(&reading->sorted, block->samples.count);
    vector_each (sample, &block->samples) {
        uint32_t group;
        TRY(find_group(reading, &block->labels, sample->thread, &group));
        *item++ = (struct keyed){pair_key(group, sample->stack), (uint64_t)(sample - block->samples.at)};
        sampled = window_join(sampled, (struct window){sample->time, sample->time + 1});
    }
    if (!block->places.count)
        profile_cover(reading->profile, sampled);
    radix_sort(&reading->sorted);
    return NULL;
}

static struct error *keep_samples(struct reading *reading, const struct block *block)
{
    vector_each (sample, &block->samples) {
        uint32_t id = labelled_owners_thread(&block->labels, sample->thread);
        uint32_t *thread = id_table_slot(&reading->thread_frames, id);
        if (!*thread) {
            struct owner owner;
            TRY(store_owner(reading->store, id, &owner));
            *thread = thread_frame(&owner, reading->profile);
        }
        vector_push(&reading->profile->samples,
                    {sample->time, query_weigh(reading->query, (struct tally){sample->count, sample->weight}).weight,
                     DROPPED_NODE, *thread, sample->count});
    }
    return NULL;
}

/* Counts samples as selected, and returns their tally as the query weighs it. */
static struct tally count_in(struct reading *reading, struct tally tally)
{
    tally = query_weigh(reading->query, tally);
    if (reading->result->kind->is_negative)
        tally = (struct tally){-tally.count, (int64_t)(0 - (uint64_t)tally.weight)};
    reading->profile->coverage.selected += tally.count;
    return tally;
}

static struct error *add_summary(void *context, const struct summary_part *part, int64_t slot_start)
{
    struct reading *reading = context;
    struct profile *profile = reading->profile;
    uint32_t group = ROOT_NODE;
    TRY(find_group(reading, &(struct labelled_owners){0}, part->thread, &group));
    struct tally total = count_in(reading, part->total);
    profile->coverage.incomplete += part->incomplete;
    if (reading->query->keeps_samples)
        vector_push(&profile->samples, {slot_start, total.weight, group, 0, total.count});
    if (!reading->query->grouping) {
        profile_add(profile, group, total);
        return NULL;
    }
    tally_add(&profile->coverage.total, total);
    return place_sums_add(&reading->sums, group, part);
}

/* Where no code is wanted, only a stack's root matters. */
static void hash_paths(struct reading *reading, const struct block *block)
{
    vector_reserve(&reading->hashes, block->nodes.count);
    uint64_t *hashes = reading->hashes.at, hash = 0;
    bool wants_code = reading->query->grouping;
    for (uint32_t node = 0; node < block->nodes.count; node++) {
        uint32_t parent = block->nodes.at[node].parent;
        struct place place = block_place(block, node);
        if (parent == NO_NODE || parent != node - 1)
            hash = parent == NO_NODE ? 1 : hashes[parent];
        if (wants_code || parent == NO_NODE)
            hash = hash_step(hash, pair_key(place.frames, place.location));
        hashes[node] = hash;
    }
}

static uint64_t end_key(const struct reading *reading, const struct keyed *sample)
{
    return hash_step(reading->hashes.at[(uint32_t)sample->key], sample->key >> 32);
}

enum need {
    NEED_UNKNOWN,
    NOT_NEEDED,
    NEEDED,
};

static struct error *find_need(struct reading *reading, uint32_t location, uint32_t *need)
{
    uint32_t chain = 0;
    TRY(frame_cache_chain(&reading->frames, location, &chain));
    uint64_t marks = 0;
    for (const struct chain_link *link = &reading->frames.chains.at[chain]; link->frame; link++)
        marks |= reading->profile->frames.at[link->frame].marks;
    *need = *id_table_slot(&reading->needs, location) = marks & reading->query->needed_marks ? NEEDED : NOT_NEEDED;
    return NULL;
}

/* Climbs from the leaf to the first node that is known, as place_stack does. Other nodes may not be selected. */
static struct error *find_need_of_stack(struct reading *reading, const struct block *block, uint32_t leaf)
{
    uint8_t *needs = reading->node_needs.at;
    uint32_t *path = reading->path.at, top = leaf;
    size_t length = 0;
    for (; top != NO_NODE && needs[top] == NEED_UNKNOWN; top = block->nodes.at[top].parent)
        path[length++] = top;
    uint32_t above = top == NO_NODE ? NOT_NEEDED : needs[top];
    while (length--) {
        uint32_t location = block->nodes.at[path[length]].location, own = id_table_get(&reading->needs, location);
        if (own == NEED_UNKNOWN)
            TRY(find_need(reading, location, &own));
        above = MAX(above, own);
        needs[path[length]] = (uint8_t)above;
    }
    return NULL;
}

/* --focus mostly keeps few of the stacks. The others end at their group, which spares building their branches. */
static struct error *cut_unneeded_stacks(struct reading *reading, const struct block *block)
{
    reading->node_needs.count = 0;
    vector_pad(&reading->node_needs, block->nodes.count);
    for (size_t i = 0; i < reading->sorted.count; i++) {
        uint64_t key = reading->sorted.at[i].key;
        TRY(find_need_of_stack(reading, block, (uint32_t)key));
        if (reading->node_needs.at[(uint32_t)key] != NEEDED)
            reading->sample_ends.at[i] = 1 + 2 * profile_stack_at(reading->profile, (uint32_t)(key >> 32));
    }
    return NULL;
}

/* A tree that is taken in parts is small, and its nodes do not last. */
static struct error *place_samples(struct reading *reading, const struct block *block)
{
    enum {
        LOOK_AHEAD = 16
    };
    bool remembers = !reading->profile->take_part;
    const struct keyed *samples = reading->sorted.at;
    vector_pad(&reading->placements, block->nodes.count);
    vector_reserve(&reading->path, block->nodes.count);
    vector_reserve(&reading->sample_ends, reading->sorted.count);
    uint32_t *ends = reading->sample_ends.at;
    if (remembers)
        hash_paths(reading, block);
    size_t count = reading->sorted.count;
    memset(ends, 0, count * sizeof(*ends));
    if (reading->query->needed_marks && !block->places.count)
        TRY(cut_unneeded_stacks(reading, block));
    for (size_t i = 0; remembers && i < count; i++) {
        if (ends[i])
            continue;
        id_map_prefetch(&reading->ends, end_key(reading, &samples[MIN(i + LOOK_AHEAD, count - 1)]));
        if ((ends[i] = id_map_get(&reading->ends, end_key(reading, &samples[i]))))
            __builtin_prefetch(&reading->profile->stacks.at[(ends[i] - 1) / 2]);
    }
    for (size_t i = 0; i < count; i++) {
        reading->turn += !i || samples[i].key >> 32 != samples[i - 1].key >> 32;
        if (ends[i])
            continue;
        TRY(place_stack(reading, block, (uint32_t)samples[i].key, (uint32_t)(samples[i].key >> 32), &ends[i]));
        if (remembers)
            id_map_set(&reading->ends, end_key(reading, &samples[i]), ends[i]);
    }
    return NULL;
}

static struct error *fold_block(void *context, const struct block *block)
{
    struct reading *reading = context;
    struct profile *profile = reading->profile;
    TRY(sort_samples(reading, block));
    TRY(place_samples(reading, block));
    if (reading->query->wants_sources)
        TRY(source_search_add(&reading->sources, block, block->places.count ? reading->result->longest_slot : 0));
    size_t first_kept = profile->samples.count;
    if (reading->query->keeps_samples)
        TRY(keep_samples(reading, block));

    const uint32_t *end = reading->sample_ends.at;
    vector_each (item, &reading->sorted) {
        uint32_t stack = (*end - 1) / 2, is_incomplete = (*end++ - 1) % 2;
        const struct sample *sample = &block->samples.at[item->value];
        struct tally tally = count_in(reading, (struct tally){sample->count, sample->weight});
        profile_add_to_stack(profile, stack, tally);
        if (reading->query->keeps_samples)
            profile->samples.at[first_kept + item->value].node = profile->stacks.at[stack].node;
        profile->coverage.incomplete += is_incomplete ? tally.count : 0;
        enum marker at_leaf = NO_MARKER;
        if (block->places.count)
            TRY(find_marker(reading, block, (uint32_t)item->key, &at_leaf));
        profile->coverage.folded += at_leaf == SMALL_CALLS ? sample->count : 0;
    }
    profile_offer_part(profile);
    return NULL;
}

static struct error *fold_latest_profiles(void *context, const struct block *block)
{
    struct reading *reading = context;
    scoped(memory) struct sample *samples = xmemdup(block->samples.at, block->samples.count * sizeof(*samples));
    struct block latest = *block;
    latest.samples.at = samples;
    TRY(latest_profiles_filter(&reading->latest, reading->store, &latest, reading->result->block));
    return latest.samples.count ? fold_block(reading, &latest) : NULL;
}

struct store_query database_blocks_query(const struct query *query)
{
    const struct selection *selection = &query->selection;
    bool splits_samples = splits_read_sample_labels(&query->splits);
    struct store_query scan = {
        .kinds = selection->kind->stored,
        .window = selection->window,
        .wants_thread = selection->conditions.count ? wants_thread : NULL,
        .visit = fold_block,
        .needs_samples = query->keeps_samples && !query->steps,
        .may_be_coarse = query->may_be_coarse,
        .steps = query->steps,
        .visit_summary = query->uses_summaries ? add_summary : NULL,
        .joins_owners = query->uses_summaries && !query->splits.count && !query->keeps_samples,
        .blocks = selection->blocks,
        .programs = selection->programs,
        .wants_labels = splits_samples || selection_reads_sample_labels(selection) ? wants_labels : NULL,
        .sample_labels = splits_samples ? SAMPLE_LABELS_IN_BLOCK : SAMPLE_LABELS_DROPPED,
    };
    selection_pids(selection, &scan.pid);
    return scan;
}

struct error *database_blocks_fold(struct thread_choice *choice, const struct query *query, struct profile *profile,
                                   struct scan_result *result)
{
    const struct selection *selection = &query->selection;
    struct store_reader *store = choice->store;
    scoped(reading) struct reading reading = {
        .store = store,
        .query = query,
        .profile = profile,
        .choice = choice,
        .result = result,
        .frames = {.store = store, .query = query, .profile = profile},
        .sources = {.store = store},
    };
    choice->splits = &query->splits;
    vector_each (split, &query->splits)
        choice->watches_all_keys |= split->labels_of == exported_labels_split.labels_of;
    struct store_query scan = database_blocks_query(query);
    scan.context = &reading;
    if (kind_is_level(selection->kind)) {
        TRY(database_levels_choose(choice, query, &reading.latest, &scan.window));
        scan.visit = fold_latest_profiles;
        scan.sample_labels = SAMPLE_LABELS_IN_BLOCK;
    }
    TRY(store_scan(store, &scan, result));
    TRY(thread_choice_finish(choice));
    TRY(source_search_finish(&reading.sources, profile));
    profile->coverage.has_folded_labels |= choice->has_folded_labels;
    profile_cover(profile, result->summed);
    return place_sums_name(&reading.sums, &reading.frames);
}
