/* A finding for each party whose processes died by a signal, or by the OOM killer. */
#pragma once

#include "cli/why/finding.h"

/* In each finding, `before` is how many of the party's deaths the history's events show before the window. */
void crashes_add(struct history *history, struct window asked, struct findings *out);
