/* pprof's profile.proto. IDs run from 1 in order, as Parca requires. */
#pragma once

#include "cli/formats/exports.h"
#include "cli/formats/group_labels.h"

/*
 * Appends a profile, not compressed. `stacks` is any subset of view_stacks' rows, and the time is the coverage's
 * window. The groups of --split become labels. Frames of any grouping will do; address_grouping's have the most.
 * `depth_max` is as in struct code_tables.
 */
void pprof_encode(const struct profile *profile, const struct query *query, const struct rows *stacks,
                  const struct label_editor *editor, uint32_t depth_max, struct buffer *out);
/* Gzipped. */
void pprof_write(const struct exported *exported, FILE *out);
