/* Names generated code from its process's perf map or jitdump file, which a sandboxed helper reads. */
#pragma once

#include "daemon/binary/symbols/symbolizer.h"
#include "daemon/capture/sampler.h"

struct jit_names;

struct jit_names *jit_names_new(struct sampler *sampler);
void jit_names_free(struct jit_names *names);

/* For a sample with generated code: opens the files now, while the process and its /tmp still exist. */
void jit_names_notice(struct jit_names *names, const struct sample_record *sample);
/* In each frame of generated code in the records, replaces the address with the id of a name in `out`, or 0. */
void jit_names_apply(struct jit_names *names, struct buffer *records, struct buffer *out);
void jit_names_sweep(struct jit_names *names);

struct jit_name {
    uint64_t hash;
    struct source_frame frame;
};

/* What an id stands for. Its texts point into the buffer. */
struct jit_name jit_name_of(const struct buffer *all, uint64_t id);
