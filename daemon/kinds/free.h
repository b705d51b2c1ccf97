#pragma once

#include "daemon/capture/sampler.h"
#include "daemon/kinds/live_allocations.h"
#include "daemon/kinds/new_sample.h"

/* Bytes for each sample; 0 if every allocation is taken. */
int64_t heap_period(const struct sampler_scope *scope);
/* Remembers a sampled allocation until it is freed. False if there is no room for that. */
bool expect_free(struct sample_output *out, const struct sample_record *record, const struct new_sample *allocation);
/* Adds samples, with the kind and time of `model`, for all that the record's process has not freed. */
void free_whole_heap(struct sample_output *out, const struct sample_record *record, const struct new_sample *model);
/* Of the record's process. It is valid until the next record. */
struct heap_size *heap_size_of(struct sample_output *out, const struct sample_record *record);
