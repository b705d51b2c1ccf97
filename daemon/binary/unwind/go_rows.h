/* Each architecture makes the rows of a Go function in a file of its own. */
#pragma once

#include "daemon/binary/elf/go_table.h"
#include "daemon/binary/unwind/rows.h"

bool go_function_is(const struct go_function *function, const char *name);
/* The rule that holds where the stack pointer is `depth` below its value on entry, and the frame is of Go's own form.
 */
struct rule go_rule_at_depth(s32 depth);
/* For a function that is not a root, and whose stretch has begun. */
void add_go_function_rows(struct row_set *set, const struct go_function *function);
