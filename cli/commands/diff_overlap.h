/* Whether the two sides of a comparison may count the same samples. */
#pragma once

#include "cli/commands/pipeline.h"

/*
 * Two files of one boot may be a database and its copy, or come from two fprofds that watched different cgroups. They
 * can share a sample only if they share a process. This reads both sides again, without their code, as `ps` does.
 */
bool sides_may_share_a_process(const struct request *base, const struct request *later);
