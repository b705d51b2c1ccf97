/* SIGINT and SIGTERM, held back so that a request that is under way can end and be noted in the cursor. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

void stop_signals_hold(void);
bool stop_is_asked(void);
/* Ends early when a stop is asked for. */
void sleep_unless_stopped(int64_t duration);
