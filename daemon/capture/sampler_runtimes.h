/* What the BPF programs need to know about language runtimes and generated code. */
#pragma once

#include <stdbool.h>

#include "bpf/core/abi.h"

struct sampler;

/* The key is the id of an interpreter's unwind table, or the key of a process. Setting fails if the map is full. */
bool sampler_set_runtime(struct sampler *sampler, u64 key, const struct runtime *runtime);
bool sampler_read_runtime(const struct sampler *sampler, u64 key, struct runtime *out);
void sampler_remove_runtime(struct sampler *sampler, u64 key);

/* The BPF programs send each function's name once in a generation. This starts a new one, and returns its number. */
u32 sampler_start_code_generation(struct sampler *sampler);
u32 sampler_code_generation(const struct sampler *sampler);

/*
 * From now on, each sample of the process carries the size of its perf map, which must stay open. With an `fd` of -1
 * there is no map, and the samples only stop waking fprofd.
 */
void sampler_watch_perf_map(struct sampler *sampler, u64 process, int fd, bool has_jitdump);
void sampler_unwatch_perf_map(struct sampler *sampler, u64 process);
