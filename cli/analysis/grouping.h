/* --by: which pieces of code count as one frame. Inputs group as they read, so finer frames never take memory. */
#pragma once

#include "cli/analysis/profile.h"
#include "common/buffer.h"

/* The groups of code that has none. */
#define NO_NAMESPACE "(global)"
#define NO_SOURCE "(no source)"
#define NO_MODULE "(no module)"

/* One frame of a stack, with all that its input knows of it. An input may leave "" what the query does not want. */
struct code {
    const struct function *function;
    const struct module *module;
    const char *file;
    uint32_t line;
    const char *definition_file;
    bool is_inlined;
    uint64_t offset; /* of the instruction in its module's file; 0 if unknown */
};

/* What happens when a caller and its callee are grouped as the same frame. */
enum neighbours {
    NEIGHBOURS_STAY,
    NEIGHBOURS_MERGE_UNLESS_RECURSION,
    NEIGHBOURS_MERGE,
};

struct grouping {
    const char *name;
    const char *title; /* of the column of names */
    bool uses_lines;   /* if not, all the code of one function falls in one frame */
    /* The frame's text may be in `scratch`, which starts empty. */
    struct profile_frame (*frame_of)(const struct code *code, struct buffer *scratch);
    enum neighbours neighbours;
    bool uses_details; /* it needs more of a function than its name and module */
    bool has_place;    /* its frames have a function, a file and a line */
    bool spans_modules;
    bool uses_offsets;
    bool names_folders;
};

/* Turns a function's frame into that of a place in it, unless `file` is "". The new name is in `scratch`. */
struct profile_frame frame_with_place(struct profile_frame frame, const char *file, uint32_t line,
                                      struct buffer *scratch);

/* The first is the default; a row without a name ends the table. */
extern const struct grouping groupings[];
/* By line, with inlined frames marked as such. */
extern const struct grouping backtrace_grouping;
/* Named as by function, but keeps all that pprof can hold: mapping, address, line and inlining. */
extern const struct grouping address_grouping;
