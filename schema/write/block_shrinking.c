#include "schema/write/block_shrinking.h"

#include <sys/param.h>

#include "schema/write/label_folding.h"
#include "schema/write/writer_state.h"

struct group {
    struct labelled_owners labels;
    VECTOR(int64_t) weights; /* one for each of `labels` */
    struct tally total;
    uint32_t *folded;        /* likewise, if they are folded */
    uint64_t stacks, frames; /* of its distinct stacks */
};

struct groups {
    VECTOR_FIELDS(struct group);
    struct id_map place_of_thread, place_of_labels;
};

static void groups_cleanup(struct groups *groups)
{
    vector_each (group, groups) {
        labelled_owners_cleanup(&group->labels);
        vector_free(&group->weights);
        free(group->folded);
    }
    id_map_free(&groups->place_of_thread);
    id_map_free(&groups->place_of_labels);
    vector_free(groups);
}

/* Valid until the next call. */
static struct group *group_of(struct store_writer *store, struct groups *groups, const struct block_builder *builder,
                              const struct sample *sample)
{
    uint32_t thread = labelled_owners_thread(&builder->labels, sample->thread);
    uint32_t place = id_map_get(&groups->place_of_thread, thread);
    if (!place) {
        int64_t labels = sql_run(&store->db, "SELECT labels FROM threads WHERE id = ?", VALUES(INT(thread)));
        place = id_map_intern(&groups->place_of_labels, (uint64_t)labels, (uint32_t)groups->count + 1);
        vector_pad(groups, place);
        id_map_set(&groups->place_of_thread, thread, place);
    }
    return &groups->at[place - 1];
}

/* What the sample gives as its thread in another list. */
static uint32_t owner_in(struct labelled_owners *list, const struct block_builder *from, const struct sample *sample)
{
    return labelled_owners_add(list, labelled_owners_thread(&from->labels, sample->thread),
                               labelled_owners_labels(&from->labels, sample->thread));
}

bool shrink_labels(struct store_writer *store, const struct block_builder *from, struct block_builder *to)
{
    if (from->labels.count <= FEW_LABEL_SETS)
        return false;
    scoped(groups) struct groups groups = {0};
    vector_each (sample, &from->samples) {
        struct group *group = group_of(store, &groups, from, sample);
        tally_add(&group->total, (struct tally){sample->count, sample->weight});
        uint32_t owner = owner_in(&group->labels, from, sample);
        vector_pad(&group->weights, group->labels.count);
        if (owner >= LABELLED_OWNER)
            group->weights.at[owner - LABELLED_OWNER] += sample->weight;
    }
    vector_each (group, &groups)
        if (group->labels.count > FEW_LABEL_SETS)
            group->folded = fold_labels(&group->labels, group->weights.at, group->total.weight, &to->labels);
    vector_each (stack, &from->stacks)
        block_add_stack(to, from->locations.at + stack->first, stack->depth);
    vector_each (sample, &from->samples) {
        struct group *group = group_of(store, &groups, from, sample);
        uint32_t owner = owner_in(group->folded ? &group->labels : &to->labels, from, sample);
        vector_push(&to->samples, *sample);
        vector_last(&to->samples)->thread =
            group->folded && owner >= LABELLED_OWNER ? group->folded[owner - LABELLED_OWNER] : owner;
    }
    return to->labels.bytes.count < from->labels.bytes.count;
}

/* The frames that each group may keep. What the small groups do not need goes to the large ones. */
static uint64_t fair_share(const struct groups *groups, uint64_t frames)
{
    for (uint64_t share = 0;;) {
        uint64_t left = frames, large = 0;
        vector_each (group, groups) {
            large += group->frames > share;
            left -= group->frames > share ? 0 : group->frames;
        }
        if (!large || left / large <= share)
            return share;
        share = left / large;
    }
}

static uint64_t key_of_stack(const struct groups *groups, const struct group *group, const struct sample *sample)
{
    return pair_key((uint32_t)(group - groups->at), sample->stack);
}

static uint64_t count_frames(struct store_writer *store, const struct block_builder *builder, struct groups *groups)
{
    scoped(id_map) struct id_map seen = {0};
    uint64_t frames = 0;
    vector_each (sample, &builder->samples) {
        struct group *group = group_of(store, groups, builder, sample);
        uint32_t fresh = (uint32_t)seen.count + 1;
        if (id_map_intern(&seen, key_of_stack(groups, group, sample), fresh) != fresh)
            continue;
        group->stacks++;
        group->frames += builder->stacks.at[sample->stack].depth;
        frames += builder->stacks.at[sample->stack].depth;
    }
    return frames;
}

bool shrink_stacks(struct store_writer *store, const struct block_builder *from, double part, struct block_builder *to)
{
    scoped(groups) struct groups groups = {0};
    scoped(id_map) struct id_map copies = {0};
    uint64_t frames = count_frames(store, from, &groups),
             share = fair_share(&groups, (uint64_t)((double)frames * part));
    uint32_t marker = store_add_placeholder(store, ORIGIN_MARKER, "", MARKER_TRUNCATED);
    bool has_cut = false;
    vector_each (sample, &from->samples) {
        const struct group *group = group_of(store, &groups, from, sample);
        uint32_t copy = id_map_intern(&copies, key_of_stack(&groups, group, sample), (uint32_t)to->stacks.count + 1);
        if (copy > to->stacks.count) {
            struct block_stack stack = from->stacks.at[sample->stack];
            /* At the least, the marker and the leaf. */
            uint32_t depth = group->frames > share ? MIN(MAX(share / group->stacks, 2), stack.depth) : stack.depth;
            block_add_stack(to, from->locations.at + stack.first + stack.depth - depth, depth);
            if (depth < stack.depth)
                to->locations.at[vector_last(&to->stacks)->first] = marker;
            has_cut |= depth < stack.depth;
        }
        vector_push(&to->samples,
                    {sample->time, sample->weight, owner_in(&to->labels, from, sample), copy - 1, sample->count});
    }
    return has_cut;
}
