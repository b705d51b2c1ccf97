/* When the size binds, the programs whose samples cost the most give up detail before anyone else does. */
#pragma once

#include "schema/write/store_writer.h"

/* Both rewrite one fine block, and return false if there is none to rewrite. */

/* Folds the oldest block with many labels, if such blocks' labels take more than `spared` bytes. */
bool fold_oldest_labels(struct store_writer *store, uint64_t spared);
/* Cuts the stacks of the largest block since that time whose bytes are mostly stacks. */
bool cut_costliest_stacks(struct store_writer *store, int64_t since);
