/* Lays a file's rows out as bpf/core/abi.h describes. */
#pragma once

#include "daemon/binary/unwind/rows.h"
#include "daemon/binary/unwind/table.h"

/* The set must be sorted, and not empty. */
void table_pack(const struct row_set *set, struct built_table *out);
