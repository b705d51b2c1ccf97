/* How `status` and `doctor` word the check of sampled CPU time against the kernel's account. */
#pragma once

#include "cli/analysis/cpu_check.h"

/*
 * Writes `12.3s stored; the kernel counted 12.4s`. If the two differ, `separator` follows, and then when and by how
 * much.
 */
void describe_cpu_check(struct buffer *out, const struct cpu_check *check, const char *separator);
