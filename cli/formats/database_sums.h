/*
 * Adds up blocks' summaries by place: a location, and how many of its frames count. That needs no names, so only the
 * sums that can be shown are named afterwards.
 */
#pragma once

#include "cli/formats/database_frames.h"

struct place_sum {
    uint32_t frames;
    uint32_t next; /* another of the same location and group, or 0 */
    struct tally self, total;
};

struct place_sums {
    VECTOR(struct place_sum) sums; /* index 0 is unused */
    struct id_table of_location;   /* each location's first sum, if there are no groups */
    struct id_map of_group;        /* otherwise the first sum, by group and location */
    struct tally total;
    struct summary_cursor cursor;
};

struct error *place_sums_add(struct place_sums *sums, uint32_t group, const struct summary_part *part);
/* Names the sums and adds them to the cache's profile. That must already have all its other samples. */
struct error *place_sums_name(const struct place_sums *sums, struct frame_cache *frames);
void place_sums_cleanup(struct place_sums *sums);
