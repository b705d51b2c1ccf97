/* Steps that change a profile's stacks between its inputs and a view. Each leaves the groups of --split alone. */
#pragma once

#include "cli/analysis/query.h"
#include "cli/analysis/rows.h"

/*
 * Applies the filters up to --in. A dropped frame's time and callees go to its caller, and a sample with no code left
 * is dropped. Frames that --around matches keep their marks; the others lose theirs.
 */
void reshape_filter(struct profile *profile, const struct query *query);
/*
 * Drops start-up frames, and an interpreter's frames from the stacks that have a function of its language. Their time
 * goes to their callers. A stack that has nothing else keeps its leaf.
 */
void reshape_fold_plumbing(struct profile *profile);
/*
 * Keeps only the frames near a centre: one that has a mark in the mask, or is the frame `centre`. If a stack has
 * several centres far apart, each gives a stack of its own.
 */
void reshape_around(struct profile *profile, const struct query *query, uint64_t mask, uint32_t centre);
/*
 * Turns each stack round, so that leaves become roots. A root that the trim would hide gets no callers, which saves
 * most of the work.
 */
void reshape_invert(struct profile *profile, const struct trim *trim);
/* Keeps the outermost frames of each stack. The last one kept gets the time of the rest; with 0, the group does. */
void reshape_cut_depth(struct profile *profile, uint64_t max_depth);
/* Drops the stacks that have no samples left, as when all their allocations were freed. */
void reshape_drop_empty(struct profile *profile);
/* Gives each frame of code the id at its place in `new_ids`. With `merges`, a callee that equals its caller goes. */
void reshape_rename(struct profile *profile, const uint32_t *new_ids, bool merges);
