/* Takes a service's daily cycle out of its series, so that each hour is set against the same hour of earlier days. */
#pragma once

#include "cli/why/survey.h"

/*
 * A step's level is its amount over its exposure. This multiplies each exposure by how busy that time of day usually
 * was before `asked_since`, where 1 is the mean, so that a usual day comes out flat. It does nothing if there are fewer
 * than two earlier days, or if the level is mostly near 0, as a batch job's is.
 */
void daily_cycle_remove(const struct survey *survey, int64_t asked_since, struct surveyed_series *series);
