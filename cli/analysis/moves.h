/*
 * Finds the folders that moved between two profiles, such as `releases/v1` to `releases/v2`. A file's name alone proves
 * nothing, so a move needs functions that ran at the same path below both folders.
 */
#pragma once

#include "cli/analysis/profile.h"

enum side {
    SIDE_BASE = 1,
    SIDE_LATER = 2,
    BOTH_SIDES = SIDE_BASE | SIDE_LATER,
};

/* A file, or a folder with its last `/`. Path 0 is "", the folder of relative paths. */
struct source_path {
    uint32_t parent, first_child, next_sibling;
    uint32_t leader;     /* a path that it is the same as, which may be itself */
    uint8_t sides;       /* on which it, or anything below it, ran */
    uint8_t file_sides;  /* on which a file directly in it ran */
    bool has_fixed_file; /* a file below it ran on both sides */
    bool is_carried;     /* it moved with a folder above it */
    bool has_moved;      /* it is one end of a move that left nothing behind */
};

struct move {
    uint32_t from, to;
    uint32_t functions; /* that show it */
};

struct moves {
    struct string_pool texts;
    VECTOR(struct source_path) paths; /* by the id of their text */
    VECTOR(struct move) found;
    struct buffer scratch;
};

void moves_find(struct moves *moves, const struct profile *base, const struct profile *later);
/* The later side's path for a file or a folder of either side. That is `path` itself if it did not move. */
const char *moves_follow(struct moves *moves, const char *path);
void moves_cleanup(struct moves *moves);

/* Equal for names that differ only in versions, dates and hashes: `v2`, `1.4.0`, `3fa9c01`. */
uint64_t hash_without_versions(const char *name);
