/* A line on standard error that shows a long job to be alive. Only a terminal gets it, and only after half a second. */
#pragma once

#include <stdint.h>

void progress_start(void);
/* Counts samples as read. Costs next to nothing, whether or not progress is shown. */
void progress_count(uint64_t samples);
/* Takes the line away until its next update. Call it with standard error locked, before writing there. */
void progress_erase(void);
/* Takes it away for good. */
void progress_stop(void);
