/*
 * The keys of labels that fprof knows. This table gives the options, the splits, SQL's columns and the names in
 * exports. Any other key is a sample's own, is matched exactly, and keeps its name.
 */
#pragma once

#include "schema/model/owners.h"

/* The name that a process got at its exec. Only one that has renamed itself since has this label. */
#define STARTED_AS "started_as"

enum label_scope {
    OF_SAMPLE,
    OF_THREAD, /* all of a thread's samples have the same value, until the thread is stored anew */
};

/* `--KEY VALUE`, which is short for `--label KEY=VALUE`. */
struct label_option {
    const char *value; /* its placeholder; NULL if the key has no option */
    const char *help;
    char letter;
};

struct label_key {
    const char *name;
    const char *otel_name;
    enum label_scope scope;
    bool (*matches)(const char *value, const char *wanted); /* beside an equal value and a glob; may be NULL */
    const char *fallback; /* a key that is matched too, and whose value is shown where this one has none */
    bool is_fine_only;    /* coarse tiers keep none of its values, and no server makes series of them */
    bool is_detail;       /* another key says much the same, so an export has it only if --split asks */
    bool is_pushed;       /* a key of threads that `push` sends by default */
    struct label_option option;
};

/* A row without a name ends the table. */
extern const struct label_key label_keys[];

/* NULL if the table lacks it. */
const struct label_key *label_key_find(const char *name);
/* For a key that the table lacks, a row with that name and the defaults. */
struct label_key label_key_named(const char *name);

/* `wanted` may be a glob. It selects an equal value in any case, since names do have `[` and `\` in them. */
bool label_matches(const struct label_key *key, const char *value, const char *wanted);
