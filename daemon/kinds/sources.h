/* All the sources of samples. The build lists them, from the names of the files in bpf/kinds. */
#pragma once

#include "daemon/kinds/source.h"

extern const struct source *const sources[KIND_ID_COUNT];

/* The kind's row of schema/model/kinds.c, with the period at which it is being sampled. Zeros if it has no row. */
struct sample_kind source_kind(const struct sampler *sampler, enum kind_id kind);

/* Turns on the kinds that a word of `--kind` stands for. */
struct error *sources_choose(const char *word, struct sampler_scope *scope);
/* The kinds that can sample a whole machine, as in `a, b or c`. The caller frees it. */
char *sources_list(void);

struct error *sources_check_scope(const struct sampler_scope *scope);
/* Loads the BPF programs of the scope's kinds. */
struct error *sources_load(const struct sampler_scope *scope, int64_t timer_period, struct sampler **out);
/* Attaches all of them but the timers'. */
struct error *sources_start(struct sampler *sampler, const struct sampler_scope *scope, struct helper *event_source,
                            int64_t *started);
