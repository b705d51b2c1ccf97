/* Drops the candidates that are routine: those that happen every day, and a program's warming up. */
#pragma once

#include "cli/why/finding.h"

enum {
    EARLIER_DAYS = 7
};

/* How far from the same time of day it looks, to allow for the clocks' change and for a timer's random delay. */
#define DAILY_TOLERANCE (70 * MINUTE)

/* The survey is the one that they came from. Days that it does not cover are read as needed. */
struct error *routine_drop_daily(const struct survey *survey, struct findings *candidates);
void routine_drop_warm_ups(struct findings *candidates);
