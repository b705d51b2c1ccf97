/* Finds the brief processes, by asking after each young one. One that is not seen to be brief counts as long-lived. */
#pragma once

#include "bpf/core/abi.h"
#include "common/id_map.h"
#include "schema/write/store_writer.h"

struct young_process {
    uint32_t pid;
    int64_t started;
};

struct lifetimes {
    VECTOR(struct young_process) young;
    struct id_map watched; /* their PIDs */
};

/* True if it has proved brief already. */
bool lifetimes_add(struct lifetimes *lifetimes, const struct task_identity *task);
void lifetimes_check(struct lifetimes *lifetimes, struct store_writer *store);
void lifetimes_cleanup(struct lifetimes *lifetimes);
