#include "cli/analysis/profile.h"

#include <sys/param.h>

#include "cli/analysis/selection.h"
#include "common/hash.h"
#include "common/text.h"

void profile_init(struct profile *profile, unsigned group_levels)
{
    *profile = (struct profile){.group_levels = group_levels, .coverage = {.window = NO_TIME, .imported = NO_TIME}};
    vector_push(&profile->frames, {.name = "", .bare_name = "", .module = "", .file = "", .namespace_name = ""});
    vector_push(&profile->nodes, {0});
}

void profile_cleanup(struct profile *profile)
{
    vector_each (frame, &profile->frames) {
        free(frame->details);
        free(frame->owner);
    }
    vector_free(&profile->frames);
    vector_free(&profile->nodes);
    vector_free(&profile->stacks);
    vector_free(&profile->samples);
    vector_free(&profile->sums);
    vector_free(&profile->sources);
    id_map_free(&profile->sum_places);
    vector_free(&profile->source_functions);
    id_map_free(&profile->source_function_places);
    vector_free(&profile->coverage.sampled);
    id_map_free(&profile->frame_ids);
    id_map_free(&profile->children);
    string_pool_free(&profile->strings);
}

static const char *shared_text(struct profile *profile, const char *text)
{
    return string_pool_text(&profile->strings, text ? string_pool_intern(&profile->strings, text) : 0);
}

static void share_texts(struct profile *profile, const char **const *texts)
{
    for (; *texts; texts++)
        **texts = shared_text(profile, **texts);
}

static struct frame_details *copy_details(struct profile *profile, struct frame_details details)
{
    struct module *module = &details.module;
    struct function *function = &details.function;
    share_texts(profile, (const char **[]){&module->name, &module->path, &module->build_id, &module->layout,
                                           &function->name, &function->instance, &function->linkage_name,
                                           &function->namespace_name, &details.definition_file, NULL});
    return xmemdup(&details, sizeof(details));
}

static struct owner *copy_owner(struct profile *profile, struct owner owner)
{
    struct thread *thread = &owner.thread;
    share_texts(profile,
                (const char **[]){&thread->name, &thread->program, &owner.process.host, &owner.process.boot_id, NULL});
    thread->labels = label_set_keep(thread->labels, &profile->strings);
    owner.process.ancestors = ancestors_keep(owner.process.ancestors, &profile->strings);
    owner.sample_labels = label_set_keep(owner.sample_labels, &profile->strings);
    return xmemdup(&owner, sizeof(owner));
}

/* Module and file are interned, so their addresses can be compared. The line, PID and TID are part of the name. */
static bool frames_equal(const struct profile_frame *a, const struct profile_frame *b)
{
    return a->module == b->module && a->file == b->file && a->identity == b->identity && a->origin == b->origin &&
           a->marks == b->marks && a->role == b->role && !strcmp(a->name, b->name);
}

uint32_t profile_frame_id(struct profile *profile, struct profile_frame frame)
{
    struct profile_frame unmarked = frame;
    unmarked.marks = 0;
    uint32_t unmarked_id = frame.marks ? profile_frame_id(profile, unmarked) : 0;
    frame.module = shared_text(profile, frame.module);
    frame.file = shared_text(profile, frame.file);
    size_t length = strlen(frame.name);
    uint64_t seed = frame.identity + frame.marks * 97 + (uintptr_t)frame.module * 31 + (uintptr_t)frame.file;
    uint32_t fresh = (uint32_t)profile->frames.count;
    /* Frames whose hashes collide take the next key. */
    for (uint64_t key = hash_bytes(frame.name, length, seed);; key++) {
        uint32_t id = id_map_intern(&profile->frame_ids, key, fresh);
        if (id == fresh)
            break;
        if (frames_equal(&profile->frames.at[id], &frame))
            return id;
    }
    frame.name = string_pool_copy(&profile->strings, frame.name, length);
    frame.bare_name = frame.bare_name ? shared_text(profile, frame.bare_name) : frame.name;
    frame.namespace_name = shared_text(profile, frame.namespace_name);
    frame.sole_spelling = NULL;
    frame.details = frame.details ? copy_details(profile, *frame.details) : NULL;
    frame.owner = frame.owner ? copy_owner(profile, *frame.owner) : NULL;
    frame.unmarked = frame.marks ? unmarked_id : fresh;
    vector_push(&profile->frames, frame);
    return fresh;
}

void profile_note_spelling(struct profile *profile, uint32_t id, const char *shortened, const char *spelling)
{
    struct profile_frame *frame = &profile->frames.at[profile->frames.at[id].unmarked];
    if (!strcmp(frame->name, shortened))
        frame->sole_spelling = !frame->sole_spelling || !strcmp(frame->sole_spelling, spelling)
                                   ? shared_text(profile, spelling)
                                   : frame->name;
}

void profile_merge_spellings(struct profile *profile, const struct profile *other)
{
    vector_each (frame, &other->frames)
        if (frame->sole_spelling)
            profile_note_spelling(profile, profile_frame_id(profile, *frame), frame->name, frame->sole_spelling);
}

static size_t length_without_version(const char *module)
{
    const char *suffix = strstr(module, ".so.");
    return suffix ? (size_t)(suffix - module) + strlen(".so") : strlen(module);
}

uint64_t frame_key(const struct profile_frame *frame)
{
    size_t length = length_without_version(frame->module);
    uint64_t key = hash_bytes(frame->module, length, hash_string(frame->file, frame->identity + frame->origin));
    key = hash_string(strcmp(frame->name, frame->module) ? frame->name : "", key) % (KEY_MAX / KEY_VERSIONS) + 1;
    return key * KEY_VERSIONS + hash_string(frame->module + length, 0) % KEY_VERSIONS;
}

static uint64_t function_key(const struct profile_frame *frame)
{
    return hash_string(frame->name, (uintptr_t)frame->module);
}

void profile_use_spellings(struct profile *profile)
{
    /* Grouped by address, a function has many frames. It gets its spelling back only if they all have the same. */
    scoped(id_map) struct id_map firsts = {0}, mixed = {0};
    for (uint32_t id = 1; id < profile->frames.count; id++) {
        const struct profile_frame *frame = &profile->frames.at[id];
        if (frame->details && frame->sole_spelling &&
            profile->frames.at[id_map_intern(&firsts, function_key(frame), id)].sole_spelling != frame->sole_spelling)
            id_map_set(&mixed, function_key(frame), 1);
    }
    vector_each (frame, &profile->frames)
        if (frame->sole_spelling && !(mixed.count && id_map_get(&mixed, function_key(frame))))
            frame->name = frame->bare_name = frame->sole_spelling;
}

static uint64_t source_function_key(const char *file, const char *name)
{
    return hash_string(file, hash_string(name, 0));
}

const struct source_function *profile_source_function(const struct profile *profile, const char *file, const char *name)
{
    uint32_t place = id_map_get(&profile->source_function_places, source_function_key(file, name));
    return place ? &profile->source_functions.at[place - 1] : NULL;
}

const struct source_function *profile_next_namesake(const struct profile *profile,
                                                    const struct source_function *function)
{
    return function->namesake ? &profile->source_functions.at[function->namesake - 1] : NULL;
}

void profile_add_source_function(struct profile *profile, const struct function *function, const char *file,
                                 uint32_t line)
{
    uint64_t key = source_function_key(file, function->name), instance = hash_string(function->instance, 0);
    uint32_t fresh = (uint32_t)profile->source_functions.count + 1;
    if (id_map_intern(&profile->source_function_places, hash_step(key + line + 1, instance), fresh) != fresh)
        return;
    bool is_anonymous = strchr(function->name, '<') && text_ends_with(function->name, ">");
    vector_push(&profile->source_functions, {shared_text(profile, file), hash_string(function->name, 0), instance, line,
                                             id_map_get(&profile->source_function_places, key), is_anonymous});
    id_map_set(&profile->source_function_places, key, fresh);
}

void profile_add_sum(struct profile *profile, struct profile_sum sum)
{
    uint32_t place =
        id_map_intern(&profile->sum_places, pair_key(sum.group, sum.frame), (uint32_t)profile->sums.count + 1);
    if (place > profile->sums.count) {
        vector_push(&profile->sums, sum);
        return;
    }
    tally_add(&profile->sums.at[place - 1].self, sum.self);
    tally_add(&profile->sums.at[place - 1].total, sum.total);
}

void profile_offer_part(struct profile *profile)
{
    /* take_part may pass over all the frames, so it waits until there are as many nodes. */
    if (!profile->take_part || profile->nodes.count < profile->frames.count)
        return;
    profile->take_part(profile->context, profile);
    profile->nodes.count = profile->stacks.count = 0;
    vector_push(&profile->nodes, {0});
    id_map_clear(&profile->children);
}

void profile_cover(struct profile *profile, struct window window)
{
    profile->coverage.window = window_join(profile->coverage.window, window);
}

static int compare_windows(const void *left, const void *right)
{
    return COMPARE(((const struct window *)left)->since, ((const struct window *)right)->since);
}

int64_t profile_duration(struct profile *profile)
{
    vector_sort(&profile->coverage.sampled, compare_windows);
    uint64_t duration = 0;
    int64_t reached = INT64_MIN;
    vector_each (stretch, &profile->coverage.sampled) {
        int64_t since = MAX(reached, stretch->since);
        reached = MAX(since, stretch->until);
        duration += (uint64_t)reached - (uint64_t)since;
    }
    return (int64_t)duration;
}

void profile_swap_trees(struct profile *a, struct profile *b)
{
    struct profile old = *a;
    a->nodes = b->nodes;
    a->stacks = b->stacks;
    a->children = b->children;
    b->nodes = old.nodes;
    b->stacks = old.stacks;
    b->children = old.children;
}

/* A filter may have dropped the function that it was inlined into. */
static bool is_inlined_into(const struct profile_frame *frame, const struct profile_frame *caller)
{
    return frame->details && frame->details->is_inlined && caller->details && caller->module == frame->module &&
           caller->details->offset == frame->details->offset;
}

struct profile_location profile_location(const struct profile *profile, uint32_t node)
{
    const struct profile_node *nodes = profile->nodes.at;
    struct profile_location location = {nodes[node].frame, 1, nodes[node].parent};
    for (; location.frame_count < UINT16_MAX &&
           is_inlined_into(profile_frame_of(profile, node), profile_frame_of(profile, location.caller));
         location.frame_count++) {
        node = location.caller;
        location.key = hash_bytes(&nodes[node].frame, sizeof(nodes[node].frame), location.key);
        location.caller = nodes[node].parent;
    }
    return location;
}

struct node_links *profile_links(const struct profile *profile)
{
    struct node_links *links = xcalloc(profile->nodes.count, sizeof(*links));
    const struct profile_node *nodes = profile->nodes.at;
    for (uint32_t node = (uint32_t)profile->nodes.count - 1; node != ROOT_NODE; node--) {
        uint32_t *first = &links[nodes[node].parent].first_child;
        links[node].next_sibling = *first;
        *first = node;
    }
    return links;
}

struct tally *profile_totals(const struct profile *profile)
{
    struct tally *totals = xcalloc(profile->nodes.count, sizeof(*totals));
    vector_each (stack, &profile->stacks)
        totals[stack->node] = stack->self;
    /* Most nodes directly follow their parent, and their sum can stay in registers. */
    const struct profile_node *nodes = profile->nodes.at;
    struct tally carried = {0};
    for (size_t node = profile->nodes.count; node--;) {
        tally_add(&carried, totals[node]);
        totals[node] = carried;
        if (node && nodes[node].parent != node - 1) {
            tally_add(&totals[nodes[node].parent], carried);
            carried = (struct tally){0};
        }
    }
    return totals;
}

uint32_t *profile_depths(const struct profile *profile)
{
    uint32_t *depths = xcalloc(profile->nodes.count, sizeof(*depths));
    for (size_t node = 1; node < profile->nodes.count; node++)
        depths[node] = depths[profile->nodes.at[node].parent] + 1;
    return depths;
}

void profile_append_group_name(struct buffer *out, const struct profile *profile, uint32_t node)
{
    uint32_t parent = profile->nodes.at[node].parent;
    if (parent != ROOT_NODE) {
        profile_append_group_name(out, profile, parent);
        buffer_put(out, " / ");
    }
    buffer_put(out, profile_frame_of(profile, node)->name);
}
