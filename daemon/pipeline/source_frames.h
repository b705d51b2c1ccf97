/* Stores the names that the worker found, either at once or later, for `fprofctl symbolize`. */
#pragma once

#include "daemon/helpers/calls/worker.h"
#include "schema/write/store_writer.h"

/* Returns the location's id. */
uint32_t store_source_frames(struct store_writer *store, uint32_t module, uint64_t offset,
                             const struct source_frame *frames, size_t count);

/* A renaming gives better frames to a location that is already stored. */
void put_renaming(struct buffer *out, uint32_t module, uint64_t offset, const struct source_frame *frames,
                  size_t count);
void store_renamings(struct store_writer *store, struct reader renamings);

/*
 * A database has one writer, so while fprofd runs, renamings are left for it in a file beside the database. It looks
 * there when a reader asks it to commit, and removes the file once it has. The caller frees the path.
 */
char *renamings_path(const char *database);
/* False if there is no such file from root or from our own user. */
bool store_waiting_renamings(struct store_writer *store, const char *path);
