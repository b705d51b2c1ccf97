/* Makes the coarse tiers. */
#pragma once

#include "schema/write/store_writer.h"

/* Rolls up slots that closed before `now`, to the tier `top`. False if it stopped at the deadline. */
bool roll_up(struct store_writer *store, int64_t now, enum tier top, int64_t deadline);
