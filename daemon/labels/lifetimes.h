/*
 * Finds the brief processes: those that exit within BRIEF_LIFE. It keeps checking whether each young process is still
 * there. One whose early exit is not seen counts as long-lived.
 */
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

/* Starts to watch the process, if it is young. True if it has already exited, and so is brief. */
bool lifetimes_add(struct lifetimes *lifetimes, const struct task_identity *task);
void lifetimes_check(struct lifetimes *lifetimes, struct store_writer *store);
void lifetimes_cleanup(struct lifetimes *lifetimes);
