#include "cli/push/label_budget.h"

#include "common/hash.h"

enum {
    KNOWN_KEYS_MAX = 16 * PUSHED_KEYS_MAX /* with those that are left out */
};

void label_budget_cleanup(struct label_budget *budget)
{
    vector_each (key, &budget->keys) {
        free(key->name);
        id_map_free(&key->values);
    }
    vector_free(&budget->keys);
    id_map_free(&budget->combinations);
}

static bool is_budgeted(const char *name)
{
    struct label_key key = exchanged_key(name);
    return key.scope == OF_SAMPLE && !key.is_fine_only;
}

static struct budgeted_key *find_key(const struct label_budget *budget, const char *name)
{
    vector_each (key, &budget->keys)
        if (!strcmp(key->name, name))
            return key;
    return NULL;
}

/* NULL if there is no room for it. */
static struct budgeted_key *admit_key(struct label_budget *budget, const char *name)
{
    struct budgeted_key *known = find_key(budget, name);
    if (known)
        return known;
    size_t sent = 0;
    vector_each (key, &budget->keys)
        sent += !key->is_left_out;
    if (sent < PUSHED_KEYS_MAX && budget->keys.count < KNOWN_KEYS_MAX) {
        vector_push(&budget->keys, {.name = xstrdup(name)});
        return vector_last(&budget->keys);
    }
    if (!budget->has_too_many_keys)
        log_line("samples have more than %d keys of their own, so '%.64s' and later ones are left out; --split picks "
                 "those to send",
                 PUSHED_KEYS_MAX, name);
    budget->has_too_many_keys = true;
    return NULL;
}

static void leave_out(struct budgeted_key *key, const char *reason)
{
    log_line("the label '%.64s' is left out, as its values are %s for a store's series; --split can ask for it",
             key->name, reason);
    key->is_left_out = true;
}

/* Returns a hash of the labels that would be sent. */
static uint64_t count_values(struct label_budget *budget, const struct label_list *labels)
{
    uint64_t combination = 0;
    scoped(vector) struct buffer value = {0};
    for (const struct typed_label *label = labels->at; labels->count && label <= vector_last(labels); value.count = 0) {
        struct budgeted_key *key = is_budgeted(label->key) ? admit_key(budget, label->key) : NULL;
        label = label_list_join(labels, label, &value);
        if (!key || key->is_left_out)
            continue;
        uint64_t hash = hash_string(buffer_text(&value), hash_string(key->name, 0));
        id_map_set(&key->values, hash, 1);
        if (value.count > PUSHED_TEXT_MAX || strlen(key->name) > PUSHED_TEXT_MAX / 2)
            leave_out(key, "too long");
        else if (key->values.count > PUSHED_VALUES_MAX)
            leave_out(key, "too many");
        combination += hash;
    }
    return combination;
}

static void count_rows(struct label_budget *budget, const struct profile *profile, const struct query *query,
                       const struct rows *rows, bool counts_combinations)
{
    scoped(group_labels) struct group_labels labels = {0};
    uint32_t counted = ROOT_NODE;
    vector_each (row, rows) {
        uint32_t group = group_of_node(profile, row->node);
        if (group == counted)
            continue;
        uint64_t combination = count_values(budget, group_labels_read(&labels, profile, query, counted = group));
        if (counts_combinations)
            id_map_set(&budget->combinations, combination, 1);
    }
}

void label_budget_count(struct label_budget *budget, const struct profile *profile, const struct query *query,
                        const struct rows *rows)
{
    /* First the keys that are too much by themselves, so that they use up no combinations. */
    count_rows(budget, profile, query, rows, false);
    for (;;) {
        count_rows(budget, profile, query, rows, true);
        struct budgeted_key *widest = NULL;
        vector_each (key, &budget->keys)
            if (!key->is_left_out && (!widest || key->values.count > widest->values.count))
                widest = key;
        if (budget->combinations.count <= PUSHED_COMBINATIONS_MAX || !widest)
            return;
        leave_out(widest, "too many, with those of other keys,");
        id_map_clear(&budget->combinations);
    }
}

void label_budget_apply(const void *context, struct label_list *labels,
                        struct string_pool *texts __attribute__((unused)))
{
    if (!context)
        return;
    size_t kept = 0;
    vector_each (label, labels) {
        const struct budgeted_key *key = find_key(context, label->key);
        if (!is_budgeted(label->key) || (key && !key->is_left_out))
            labels->at[kept++] = *label;
    }
    labels->count = kept;
}
