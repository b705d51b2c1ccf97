/* The unwind tables in the kernel, and the map that leads from a file to its table. Only the unwind thread uses these.
 */
#pragma once

#include "bpf/core/abi.h"
#include "common/error.h"
#include "common/reader.h"

struct sampler;

struct error *sampler_load_table(struct sampler *sampler, u32 id, struct reader chunks);
void sampler_unload_table(struct sampler *sampler, u32 id, u32 chunk_count);
bool sampler_read_chunk(const struct sampler *sampler, struct chunk_key key, struct chunk *out);
struct error *sampler_set_file(struct sampler *sampler, u64 key, const struct file_entry *entry);
void sampler_remove_file(struct sampler *sampler, u64 key);

bool sampler_set_code_block(struct sampler *sampler, struct code_place key, const struct code_block *block);
bool sampler_read_code_block(const struct sampler *sampler, struct code_place key, struct code_block *out);
void sampler_remove_code_block(struct sampler *sampler, struct code_place key);
