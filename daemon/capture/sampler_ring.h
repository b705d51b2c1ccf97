/* The ring through which the BPF programs send their records, and their counters. Only the drain thread uses these. */
#pragma once

#include <stdbool.h>

#include "bpf/core/abi.h"
#include "common/buffer.h"

struct sampler;

/* A descriptor to wait on, edge-triggered. It becomes ready when the ring holds something urgent. */
int sampler_ring(const struct sampler *sampler);
void sampler_drain(struct sampler *sampler, struct buffer *records);
/* Whether programs wait for it to drain, and so it must look often. */
bool sampler_paces_programs(const struct sampler *sampler);
/* A round of visits to waiting threads: -1 if there is none to make. Step until that is false, and drain in between. */
int sampler_start_visits(struct sampler *sampler);
bool sampler_step_visits(int round);
void sampler_read_counters(const struct sampler *sampler, struct counters *totals);
/* In a new epoch, the BPF programs send every stack, cgroup and file again. */
void sampler_set_epoch(struct sampler *sampler, u32 epoch);
