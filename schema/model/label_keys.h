/* The keys of labels that fprof knows. Any other key is a sample's own, is matched exactly, and keeps its name. */
#pragma once

#include "schema/model/owners.h"

enum label_scope {
    OF_SAMPLE,
    OF_THREAD, /* all of a thread's samples have the same value, until the thread is stored anew */
};

struct label_key {
    const char *name;
    const char *otel_name;
    enum label_scope scope;
    bool (*matches)(const char *value, const char *wanted); /* NULL if the two must be equal */
    bool is_fine_only;                                      /* coarse tiers keep none of its values */
};

/* A row without a name ends the table. */
extern const struct label_key label_keys[];

/* For a key that the table lacks, a row with that name and the defaults. */
struct label_key label_key_named(const char *name);

static inline bool label_matches(const struct label_key *key, const char *value, const char *wanted)
{
    return key->matches ? key->matches(value, wanted) : !strcmp(value, wanted);
}

/* Of the owner's process, its thread or its samples; "" if it has none. */
const char *owner_label(const struct owner *owner, const char *key);
