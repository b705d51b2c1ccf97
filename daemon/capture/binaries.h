/*
 * The files whose code is sampled. Each is opened at first sight, while its process may still live, and stays open
 * while it is in use, so that it can be named even if it is deleted. Its table stays loaded for longer.
 */
#pragma once

#include "daemon/capture/sampler.h"
#include "daemon/helpers/calls/disk_cache.h"
#include "daemon/helpers/calls/opener.h"
#include "daemon/helpers/calls/worker.h"

/* What the store thread needs to name a file's code. It is a copy, with a descriptor of its own. */
struct binary_loan {
    u32 table;
    char *path;
    struct opened_file file;
    struct file_facts facts; /* zero if it could not be read */
    struct file_users users;
    struct cache_shelf shelf;
};

void binary_loan_cleanup(struct binary_loan *loan);

/* How long a file that no stack has shown may be held open. */
int64_t file_hold_time(bool is_permanent);

struct binaries;

/* The cache must outlive the result and its loans. */
struct binaries *binaries_new(struct sampler *sampler, const struct disk_cache *cache);
void binaries_free(struct binaries *binaries);
DEFINE_CLEANUP(binaries, struct binaries *, binaries_free)

/* Loads the table of a file that no process has mapped yet. It does nothing if there is no such file. */
void binaries_read_ahead(struct binaries *binaries, const char *path);
void binaries_hear_of(struct binaries *binaries, const struct file_record *record);
/* Asks a running process which file it has at an address, and hears of that. False if it has none. */
bool binaries_find_mapping(struct binaries *binaries, const struct task_identity *task, u64 address,
                           struct code_range *out);
/* The table for code that a task was running, loaded now if need be. False if the file was never heard of. */
bool binaries_table(struct binaries *binaries, const struct code_range *range, const struct task_identity *task,
                    struct table *out);
/* Which language runtime the file is. Like binaries_table, it loads the file if need be. */
bool binaries_runtime(struct binaries *binaries, const struct code_range *range, const struct task_identity *task,
                      struct runtime *out);
/* These are false also if the file's table is not loaded. */
bool binaries_has_generator(const struct binaries *binaries, u64 key);
bool binaries_has_v8(const struct binaries *binaries, u64 key);
/* The file's runtime if that has a context source and has been loaded; else NULL. Valid until the next call. */
const struct runtime *binaries_context(const struct binaries *binaries, u64 key);
/* The worker that builds tables. */
struct helper *binaries_worker(struct binaries *binaries);
/* "" if the file was never heard of. */
const char *binaries_path(const struct binaries *binaries, u64 key);
/* Marks the table's file as used, and fills in a loan of it. False if there is no such table. */
bool binaries_lend(struct binaries *binaries, u32 table, const struct task_identity *task, struct binary_loan *out);
/* Closes and unloads what has not been used of late. */
void binaries_sweep(struct binaries *binaries);
