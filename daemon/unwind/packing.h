/* Lays a file's rows out as bpf/abi.h describes. */
#pragma once

#include "daemon/unwind/rows.h"
#include "daemon/unwind/table.h"

/* The set must be sorted, and not empty. */
void table_pack(const struct row_set *set, struct built_table *out);
