/* Adds up summaries by place, which needs no name, and then names only the sums that can be shown. */
#pragma once

#include "cli/formats/database_frames.h"

struct place_sum {
    uint32_t frames;
    uint32_t next; /* another of the same location and group, or 0 */
    struct tally self, total;
};

struct place_sums {
    VECTOR(struct place_sum) sums; /* from 1 */
    struct id_table of_location;   /* the first sum, where there are no groups */
    struct id_map of_group;        /* else, by group and location */
    struct tally total;
    struct summary_cursor cursor;
};

struct error *place_sums_add(struct place_sums *sums, uint32_t group, const struct summary_part *part);
/* Adds them to the cache's profile, which by now has every other sample. */
struct error *place_sums_name(const struct place_sums *sums, struct frame_cache *frames);
void place_sums_cleanup(struct place_sums *sums);
