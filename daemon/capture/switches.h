#pragma once

#include <stdbool.h>

#include "bpf/core/abi.h"

/* Whether a thread that had left a CPU so many times has not run since. */
bool thread_still_waits(const struct task_identity *task, u64 switches);
