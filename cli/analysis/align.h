/*
 * Makes the frames of two profiles equal where only a deploy or another build sets them apart: a folder that moved, a
 * function that moved within its file, or a module with another version in its name.
 */
#pragma once

#include "cli/analysis/query.h"

/* Both must have been read with `spans_versions`. The later side's names win. Says which folders and modules it paired.
 */
void align_profiles(struct profile *base, struct profile *later, const struct grouping *grouping);
