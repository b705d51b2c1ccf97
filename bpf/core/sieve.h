/*
 * Samples a stream of amounts, such as bytes or nanoseconds, without bias. The stream is cut into cells of one period,
 * and each cell has one random point. The amount that covers the point is sampled, and weighs one period. An amount of
 * a period or more is always sampled, at its own weight.
 */
#pragma once

#include "bpf/core/abi.h"

struct sieve {
    u64 filled, point; /* how much of the current cell has passed, and where its point is */
    u64 random;        /* 0 until it is started */
};

static inline __attribute__((always_inline)) u64 sieve_draw(struct sieve *sieve, u64 below)
{
    sieve->random = (sieve->random * 6364136223846793005 + 1442695040888963407) | 1;
    return (sieve->random >> 20) % below;
}

static inline __attribute__((always_inline)) void sieve_start(struct sieve *sieve, u64 seed, u64 period)
{
    sieve->random = seed * 0x9e3779b97f4a7c15;
    sieve->filled = 0;
    sieve->point = sieve_draw(sieve, period);
}

/* The weight of the amount's sample. It is 0 for most amounts, which are not sampled. */
static inline __attribute__((always_inline)) u64 sieve_weigh(struct sieve *sieve, u64 amount, u64 period)
{
    if (amount >= period)
        return amount;
    u64 weight = sieve->point - sieve->filled < amount ? period : 0;
    sieve->filled += amount;
    if (sieve->filled < period)
        return weight;
    sieve->filled -= period;
    sieve->point = sieve_draw(sieve, period);
    return weight + (sieve->point < sieve->filled ? period : 0);
}

/* How many amounts of that size a weight stands for, rounded at random. */
static inline __attribute__((always_inline)) u64 sieve_count(struct sieve *sieve, u64 weight, u64 amount)
{
    return weight == amount ? 1 : (weight + sieve_draw(sieve, amount)) / amount;
}
