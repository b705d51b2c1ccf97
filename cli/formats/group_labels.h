/* The groups of --split as labels, for the formats that have those. */
#pragma once

#include "cli/analysis/query.h"

/* Other tools take a sample's process and thread for labels too. A row without a name ends the table. */
extern const struct label_key task_keys[];

/* As label_key_named, but it knows task_keys too. */
struct label_key exchanged_key(const char *name);
/* The key, with `label_` in front if it would be taken for one of task_keys. */
const char *own_label_name(const char *key, struct string_pool *texts);

/* Changes the labels on their way out. New text goes in the pool. */
struct label_editor {
    void (*edit)(const void *context, struct label_list *labels, struct string_pool *texts);
    const void *context;
};

/* The labels of one group at a time. */
struct group_labels {
    const struct label_editor *editor; /* or NULL */
    struct label_list list;
    struct string_pool texts;
};

/* Valid until the next call. Text may be any bytes, and the labels of one key are neighbours. */
const struct label_list *group_labels_read(struct group_labels *labels, const struct profile *profile,
                                           const struct query *query, uint32_t group);
void group_labels_cleanup(struct group_labels *labels);

/* The key's first value, or NULL. */
const char *group_label(const struct label_list *labels, const char *key);
/* The name that the program publishes, or else that of its workload, pod or container, or NULL. */
const char *group_named_service(const struct label_list *labels);
/* That, or else the unit without `.service` if it is one, or else the program, or NULL. The caller frees it. */
char *group_service_name(const struct label_list *labels);

/* The node of the innermost group above a node, or ROOT_NODE. */
uint32_t group_of_node(const struct profile *profile, uint32_t node);
