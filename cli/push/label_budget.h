/*
 * A store makes a series of each combination of labels, and a program can invent a value for every sample. So a key of
 * samples is sent only while it has few values. A batch is counted before any of it goes.
 */
#pragma once

#include "cli/formats/group_labels.h"

enum {
    PUSHED_KEYS_MAX = 16,
    PUSHED_VALUES_MAX = 100,        /* of one key */
    PUSHED_COMBINATIONS_MAX = 1000, /* of all keys' values */
    PUSHED_TEXT_MAX = 256,          /* bytes of a key or a value; as \xNN, four times that is Pyroscope's limit */
};

/* A zeroed one has seen nothing. */
struct label_budget {
    VECTOR(struct budgeted_key {
        char *name;
        struct id_map values; /* by hash */
        bool is_left_out;
    }) keys;
    struct id_map combinations;
    bool has_too_many_keys;
};

void label_budget_cleanup(struct label_budget *budget);
/* The rows are in order of group. Logs each key that is left out from now on. */
void label_budget_count(struct label_budget *budget, const struct profile *profile, const struct query *query,
                        const struct rows *rows);
/* A label_editor that drops the keys that are left out; with no budget, none. Fine-only keys are not its concern. */
void label_budget_apply(const void *context, struct label_list *labels, struct string_pool *texts);
