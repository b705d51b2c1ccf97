/* The two windows of a comparison. In one history they share no time, unless the user typed ends that overlap. */
#pragma once

#include "cli/commands/base_options.h"

struct diff_windows {
    struct window base, later;
    int64_t open_ago; /* --ago, if the later window has no end and so the base's depends on the data */
    bool stay_apart;
    bool overlap_as_asked;
};

/* Whether a sample of one history would count on both sides, if the windows overlapped. */
bool diff_minds_overlap(const struct request *request, const struct base_options *options);
/* Fails at wrong usage. */
struct error *diff_windows_choose(const struct request *request, const struct base_options *options,
                                  struct diff_windows *out);
/* Fits the base to what the later side turned out to cover. */
void diff_windows_follow(struct diff_windows *windows, const struct coverage *later);
/* Whether the sides grew into each other, as a window that is read in whole slots can. */
bool diff_windows_collide(const struct diff_windows *windows, const struct coverage *base,
                          const struct coverage *later);
/* Takes the slots that the sides share from the base. Fails if it has no others. */
struct error *diff_windows_retreat(struct diff_windows *windows, const struct coverage *base,
                                   const struct coverage *later);
