/* The groups of --split as labels, for the formats that have those. */
#pragma once

#include "cli/analysis/query.h"

enum label_place {
    LABEL_HOST,
    LABEL_UNIT,
    LABEL_CONTAINER,
    LABEL_USER,
    LABEL_PROGRAM,
    LABEL_PID,
    LABEL_COMM,
    LABEL_TID,
    LABEL_COUNT,
};

struct label_name {
    const char *plain, *otlp;
};

extern const struct label_name label_names[LABEL_COUNT];

/* A label has text, which may be any bytes, or a number. With neither it is absent. */
struct group_labels {
    struct {
        const char *text;
        uint32_t number;
    } at[LABEL_COUNT];
};

struct group_labels group_labels(const struct profile *profile, const struct query *query, uint32_t group);
/* The unit without `.service` if it is one, or else the program, or NULL. The caller frees it. */
char *group_service_name(const struct group_labels *labels);

/* The node of the innermost group above a node, or ROOT_NODE. */
uint32_t group_of_node(const struct profile *profile, uint32_t node);
