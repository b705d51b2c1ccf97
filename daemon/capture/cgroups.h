/* What the BPF program needs to know of cgroups: which are chosen, and where cgroup v1 keeps its labels. */
#pragma once

#include "bpf/core/abi.h"
#include "common/error.h"
#include "common/vector.h"

struct cgroup_paths {
    VECTOR_FIELDS(char *);
};

/* The first that does not exist now, or NULL. */
const char *cgroups_find_missing(const struct cgroup_paths *paths);
/* Fills in the settings about cgroups. A path must lie in a cgroup v2 filesystem, but need not exist. */
struct error *cgroups_choose(const struct cgroup_paths *paths, struct settings *settings);
