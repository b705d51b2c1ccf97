/* One screenful of `top`: a question about a window, and the table that answers it. */
#pragma once

#include "cli/commands/invocation.h"

enum level {
    LEVEL_GROUPS,
    LEVEL_CODE,
    LEVEL_CALLS
};

/* What is needed to open a row. */
struct sheet_row {
    uint64_t key; /* of its frame */
    char *name;
    char *selected_as; /* for a group, the value that selects it; NULL if none does */
};

struct top_question {
    enum level level;
    struct split split;
    const struct grouping *grouping;
    const char *group; /* as the split's selector takes it; NULL for all */
    uint64_t centre;   /* the key of the frame whose calls are shown */
    const char *kind;  /* NULL for the command line's */
    bool is_tree, is_inverted, hides_native, shows_all_frames;
    enum sort_key sort;
    const char *search;
    struct window window;
};

struct sheet {
    struct buffer text;         /* as a table writes it for a terminal */
    VECTOR(const char *) lines; /* they point into the text; after the heading, one for each row */
    VECTOR(struct sheet_row) rows;
    struct buffer notes;
    struct window covered; /* NO_TIME if that is not known */
};

/* The split that follows the question's. It skips the keys that no sample in the window has. */
struct split sheet_next_split(const struct invocation *origin, const struct top_question *question);

/* A failure becomes a note. */
void sheet_make(struct sheet *sheet, const struct invocation *origin, const struct top_question *question,
                unsigned width);
void sheet_cleanup(struct sheet *sheet);
