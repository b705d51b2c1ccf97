/*
 * A party is what a finding is about: one job, such as a service or a cron script, in one home. Its home is its
 * workload, or else its container or its unit. All the jobs of a home together are a party too.
 */
#pragma once

#include "common/id_map.h"
#include "schema/model/conditions.h"

struct party_program {
    const char *name;
    double cpu_time;
};

/* Text that does not apply is "". */
struct party {
    const char *host, *namespace_name, *unit;
    const char *home_key, *home;
    const char *name_key, *name; /* a job, or a program that has none; "" for a whole home */
    uint32_t home_party;         /* the party of all the jobs in its home, or 0 */
    unsigned job_count;          /* if it is a whole home */
    VECTOR(struct party_program) programs;
};

/* Ids start at 1. */
struct parties {
    VECTOR_FIELDS(struct party);
    struct id_map ids;
    struct string_pool texts;
};

void parties_cleanup(struct parties *parties);
/* `*program` gets the index of the owner's program in the party's `programs`. */
uint32_t parties_add(struct parties *parties, const struct owner *owner, uint32_t *program);

static inline struct party *party_at(const struct parties *parties, uint32_t id)
{
    return &parties->at[id - 1];
}

/* A hash that leaves out the host, so that a party's peers on other hosts have the same. */
uint64_t party_identity(const struct party *party);
bool parties_share_home(const struct party *a, const struct party *b);
/* Whether a thread or an event with those labels is in the party's home. */
bool party_home_has(const struct party *party, struct label_set labels);
/* The name of its program that took the most CPU. */
const char *party_program(const struct party *party);
/* Adds the conditions that select it. */
void party_select(const struct party *party, struct conditions *out);
/* Adds the hashes of its programs' names, for a store_query. */
void party_list_programs(const struct party *party, struct id_map *out);
