#include "schema/write/label_folding.h"

#include "common/hash.h"
#include "common/radix_sort.h"
#include "schema/model/owner_labels.h"

enum {
    KEYS_MAX = 16,
    VALUES_MAX = 32, /* of one key */
    SETS_MAX = 128,
    LIGHTEST_SHARE = 1000, /* a value with less than this part of the block is folded */
};

/* Things that are known by a hash, each in a group, of which only the heaviest of each group stay. */
struct ranking {
    struct id_map places;
    VECTOR(struct ranked {
        uint64_t group;
        int64_t weight;
        bool stays;
    }) all;
};

static void ranking_cleanup(struct ranking *ranking)
{
    id_map_free(&ranking->places);
    vector_free(&ranking->all);
}

static struct ranked *ranked(struct ranking *ranking, uint64_t hash)
{
    uint32_t place = id_map_intern(&ranking->places, hash, (uint32_t)ranking->all.count + 1);
    vector_pad(&ranking->all, place);
    return &ranking->all.at[place - 1];
}

static void weigh(struct ranking *ranking, uint64_t group, uint64_t hash, int64_t weight)
{
    struct ranked *item = ranked(ranking, hash);
    *item = (struct ranked){group, (int64_t)((uint64_t)item->weight + (uint64_t)weight), false};
}

static void keep_heaviest(struct ranking *ranking, uint32_t most, int64_t lightest)
{
    if (!ranking->all.at)
        return;
    scoped(vector) struct keyed_list order = {0};
    scoped(id_map) struct id_map kept = {0};
    vector_each (item, &ranking->all)
        if (item->weight >= lightest)
            vector_push(&order, {~(uint64_t)item->weight, (uint64_t)(item - ranking->all.at)});
    radix_sort(&order);
    vector_each (place, &order) {
        struct ranked *item = &ranking->all.at[place->value];
        uint32_t count = id_map_get(&kept, item->group);
        item->stays = count < most;
        id_map_set(&kept, item->group, count + 1);
    }
}

struct folding {
    struct ranking keys, values, sets;
    struct label_list labels;
    struct buffer set;
};

static void folding_cleanup(struct folding *folding)
{
    ranking_cleanup(&folding->keys);
    ranking_cleanup(&folding->values);
    ranking_cleanup(&folding->sets);
    vector_free(&folding->labels);
    vector_free(&folding->set);
}

/* Valid until the next call. The keys that do not stay become one, which is called `(other)` too. */
static struct label_set fold_set(struct folding *folding, struct label_set set, bool keeps_values)
{
    folding->labels.count = 0;
    for (struct label label; label_set_next(&set, &label);) {
        uint64_t key = hash_string(label.key, 0);
        bool has_key = ranked(&folding->keys, key)->stays;
        bool has_value = has_key && keeps_values && ranked(&folding->values, hash_string(label.value, key))->stays;
        vector_push(&folding->labels, {has_key ? label.key : OTHER_VALUES, has_value ? label.value : OTHER_VALUES,
                                       has_value ? label_set_unit(set) : NULL});
    }
    return label_list_pack(&folding->labels, &folding->set);
}

static uint64_t hash_set(struct label_set set)
{
    return hash_bytes(set.bytes, set.size, 0);
}

uint32_t *fold_labels(const struct labelled_owners *from, const int64_t *weights, int64_t total,
                      struct labelled_owners *to)
{
    scoped(folding) struct folding folding = {0};
    for (uint32_t i = 0; i < from->count; i++) {
        struct label_set set = labelled_owners_labels(from, LABELLED_OWNER + i);
        for (struct label label; label_set_next(&set, &label);) {
            uint64_t key = hash_string(label.key, 0);
            weigh(&folding.keys, 0, key, weights[i]);
            if (!label_key_named(label.key).is_fine_only)
                weigh(&folding.values, key, hash_string(label.value, key), weights[i]);
        }
    }
    keep_heaviest(&folding.keys, KEYS_MAX, 0);
    keep_heaviest(&folding.values, VALUES_MAX, total / LIGHTEST_SHARE);
    /* The values that stay can still be combined in very many ways. */
    for (uint32_t i = 0; i < from->count; i++)
        weigh(&folding.sets, 0, hash_set(fold_set(&folding, labelled_owners_labels(from, LABELLED_OWNER + i), true)),
              weights[i]);
    keep_heaviest(&folding.sets, SETS_MAX, 0);
    uint32_t *owners = xcalloc(from->count, sizeof(*owners));
    for (uint32_t i = 0; i < from->count; i++) {
        struct label_set given = labelled_owners_labels(from, LABELLED_OWNER + i),
                         set = fold_set(&folding, given, true);
        if (!ranked(&folding.sets, hash_set(set))->stays)
            set = fold_set(&folding, given, false);
        owners[i] = labelled_owners_add(to, from->at[i].thread, set);
    }
    return owners;
}
