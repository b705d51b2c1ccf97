/* Names generated code from its process's perf map or jitdump file. */
#pragma once

#include "common/string_pool.h"
#include "daemon/capture/sampler.h"

struct jit_names;

struct jit_names *jit_names_new(struct sampler *sampler);
void jit_names_free(struct jit_names *names);

/* For a sample with generated code: opens the files now, while the process and its /tmp still exist. */
void jit_names_notice(struct jit_names *names, const struct sample_record *sample);
/* Reads what the maps of the samples noticed since the last call have gained. */
void jit_names_refresh(struct jit_names *names);
/* In each frame of generated code, replaces the address with the id of its name in `texts`, or 0. */
void jit_names_apply(struct jit_names *names, const struct sample_record *sample, u64 *frames,
                     struct string_pool *texts);
void jit_names_sweep(struct jit_names *names);
