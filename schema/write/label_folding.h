/* Bounds the labels of a block's samples: each key keeps its heaviest values, and the others become `(other)`. */
#pragma once

#include "schema/format/block_labels.h"

/*
 * `weights` has one for each of `from`, and `total` is that of the whole block. Adds the folded owners to `to`, and
 * returns for each of `from` what its samples now give as their thread. The caller frees that.
 */
uint32_t *fold_labels(const struct labelled_owners *from, const int64_t *weights, int64_t total,
                      struct labelled_owners *to);
