/* What to sample: which tasks, and which kinds of sample. */
#pragma once

#include <stdbool.h>

#include "bpf/core/abi.h"
#include "common/error.h"
#include "daemon/capture/cgroups.h"

struct sampler_scope {
    struct cgroup_paths cgroups;
    enum family family;
    u32 family_pid;
    unsigned kinds;  /* a bit for each enum kind_id */
    bool is_exact;   /* every allocation */
    bool only_looks; /* at each waiting thread once, at the end */
    char *flow_path;
};

static inline bool scope_has_kind(const struct sampler_scope *scope, enum kind_id kind)
{
    return scope->kinds >> kind & 1;
}

struct error *sampler_check_scope(const struct sampler_scope *scope);
