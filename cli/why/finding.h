/* One thing that changed. It starts as a candidate, and each stage of why.c fills in more of it or drops it. */
#pragma once

#include "cli/why/survey.h"

enum finding_type {
    FINDING_CODE,
    FINDING_LOAD,
    FINDING_NEW,
    FINDING_WAIT,
    FINDING_MEMORY,
    FINDING_CRASH,
};

/* The function that explains a finding. Its texts are in the history's names. */
struct culprit {
    const char *name; /* NULL if none stands out */
    const char *file;
    uint32_t line;       /* 0 if unknown */
    bool is_of_language; /* and not native code */
    bool is_holder;      /* It made other threads wait, as the holder of a lock does. */
    double share;        /* of the growth */
};

struct finding {
    enum finding_type type;
    struct history *history;
    struct subject subject; /* A crash has no indicator. */
    struct window window;
    struct window core;   /* whole steps that are typical of the change */
    struct window base;   /* whole steps that are typical of the time before it */
    int64_t step;         /* the length of its first step */
    double before, after; /* levels of the indicator; for a crash, counts */
    bool is_of_function;  /* `before` and `after` are the culprit's, as the party's total hardly moved. */
    bool is_beside_load;  /* More load explains most of its party's growth. */
    bool is_ramp, is_fall, goes_on;
    const char *peer_path; /* If set, `before` is about this input, a typical one of the party's peers. */
    struct culprit culprit;
    const struct event *death; /* the first of a crash's */
    unsigned repeats;          /* how many findings like it were folded into it */
    unsigned effects;          /* the waits that it caused in its own home, as a bit for each indicator */
    unsigned victims;          /* how many other parties then waited for a CPU */
    double weight;
    bool is_dropped;
};

struct findings {
    VECTOR_FIELDS(struct finding);
};

static inline const struct party *finding_party(const struct finding *finding)
{
    return party_at(&finding->history->parties, finding->subject.party);
}

static inline int64_t finding_length(const struct finding *finding)
{
    return finding->window.until - finding->window.since;
}

static inline bool finding_is_of_cpu(const struct finding *finding)
{
    return finding->subject.indicator == &indicators[INDICATOR_CPU];
}

/* Adds the conditions that select its party, and those of the user's that narrow that down. */
void finding_select(const struct finding *finding, struct conditions *out);
/* Whether its job is known to be the only one in its home, whose name is then enough. */
bool finding_is_all_of_home(const struct finding *finding);
/* Sets its weight, from its size and its length. */
void finding_weigh(struct finding *finding);
/* Removes those that were dropped, and puts the weightiest first. */
void findings_prune_and_sort(struct findings *findings);
/* Whether the event is of its party or its home, and happened at its start or shortly before. */
bool finding_follows(const struct finding *finding, const struct event *event);
/* The latest such event of that type, or NULL. */
const struct event *finding_event(const struct finding *finding, const char *type);
/* The time of the event's repeat that is nearest before the finding. */
int64_t finding_event_time(const struct finding *finding, const struct event *event);
