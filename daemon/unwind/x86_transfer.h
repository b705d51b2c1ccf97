/* How an instruction changes the rule for finding the caller. Either way, RULE_NONE where that cannot be told. */
#pragma once

#include "daemon/unwind/x86_decode.h"

struct rule rule_before(const struct instruction *instruction, struct rule after);
struct rule rule_after(const struct instruction *instruction, struct rule before);
