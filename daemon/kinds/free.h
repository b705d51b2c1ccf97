#pragma once

#include "daemon/kinds/new_sample.h"

/* Remembers a sampled allocation until it is freed. False if there is no room for that. */
bool expect_free(struct sample_output *out, const struct sample_record *record, const struct new_sample *allocation);
