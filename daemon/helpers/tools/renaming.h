/* Finds better names for a stored module's locations. */
#pragma once

#include "daemon/helpers/tools/debug_sources.h"
#include "schema/model/model.h"

struct stored_name {
    uint64_t offset;
    uint32_t frame_count;
    bool is_unnamed, has_file;
};

/* A copy, so that no snapshot of the database is held through a download. */
struct stored_module {
    uint32_t id;
    struct module module;
    VECTOR(struct stored_name) names;
};

struct stored_modules {
    VECTOR(struct stored_module) all;
    struct string_pool strings;
};

/* Those that have a location without a source file. */
struct error *stored_modules_read(const char *database, struct stored_modules *out);
void stored_modules_cleanup(struct stored_modules *modules);

/* Adds to `renamings`, and counts them. It uses the binary if that is still at its path, and else a debug file alone.
 */
struct error *find_renamings(const struct stored_module *module, struct debug_sources *sources,
                             struct buffer *renamings, size_t *count);

/* Through fprofd if it runs. */
struct error *deliver_renamings(const char *database, const struct buffer *renamings);
