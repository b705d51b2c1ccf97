/* Whose samples a query is about. */
#pragma once

#include "schema/model/owner_labels.h"

enum condition_subject {
    ON_LABEL,
    ON_PID,
    ON_TID,
    ON_COMM, /* the name of a program or of a thread, or the name that its process started with */
};

enum {
    NEAR_MISSES_MAX = 3
};

struct condition {
    enum condition_subject subject;
    struct label_key key; /* for ON_LABEL and ON_COMM */
    const char *wanted;   /* likewise: a value, a glob or NO_VALUE */
    uint32_t id;          /* for ON_PID and ON_TID */
    bool is_negated;
    const char *option, *argument; /* as they were typed */
    unsigned near_misses;          /* how many have been pointed out */
    uint64_t near_miss_hashes[NEAR_MISSES_MAX];
};

/* Of those that are about the same thing, one must hold. A negated one always must. */
struct conditions {
    VECTOR_FIELDS(struct condition);
};

/* For `--OPTION ARGUMENT`, where the option is `pid`, `tid`, `comm` or a key. */
struct condition condition_of_option(const char *option, const char *argument);

static inline bool condition_is_on_samples(const struct condition *condition)
{
    return condition->subject == ON_LABEL && condition->key.scope == OF_SAMPLE;
}

bool conditions_are_alternatives(const struct condition *a, const struct condition *b);

/* Those that are about what all of a thread's samples share. */
bool conditions_hold_for_thread(const struct conditions *conditions, const struct owner *owner);
/* The others. */
bool conditions_hold_for_sample(const struct conditions *conditions, const struct owner *owner);
