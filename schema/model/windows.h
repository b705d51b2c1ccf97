/* Stretches of time, and the slots that history is cut into. */
#pragma once

#include "common/clock.h"

struct window {
    int64_t since, until; /* since <= time < until */
};
#define ALL_TIME ((struct window){INT64_MIN, INT64_MAX})
#define NO_TIME ((struct window){INT64_MAX, INT64_MIN})

/* The least that holds both. */
static inline struct window window_join(struct window a, struct window b)
{
    return (struct window){a.since < b.since ? a.since : b.since, a.until > b.until ? a.until : b.until};
}

/* since >= until if they share no time. */
static inline struct window window_overlap(struct window a, struct window b)
{
    return (struct window){a.since > b.since ? a.since : b.since, a.until < b.until ? a.until : b.until};
}

static inline bool window_contains(struct window outer, struct window inner)
{
    return outer.since <= inner.since && inner.until <= outer.until;
}

/* These numbers are stored. */
enum tier {
    TIER_FINE = 0,
    TIER_MINUTE = 1,
    TIER_TEN_MINUTES = 2,
    TIER_HOUR = 3,
    TIER_DAY = 4,
    TIER_COUNT,
};

#define FINE_SLOT (10 * SECOND)
/* A process that lives for less is brief, and coarse tiers merge it with its like. */
#define BRIEF_LIFE MINUTE

static inline int64_t tier_slot(enum tier tier)
{
    static const int64_t lengths[TIER_COUNT] = {FINE_SLOT, MINUTE, 10 * MINUTE, HOUR, DAY};
    return lengths[tier];
}

static inline int64_t slot_floor(int64_t time, enum tier tier)
{
    int64_t length = tier_slot(tier);
    return time - (time % length + length) % length;
}

/* The blocks of one slot whose ids are from `first` to `last`. */
struct block_range {
    enum tier tier;
    int64_t slot_start, first, last;
};
