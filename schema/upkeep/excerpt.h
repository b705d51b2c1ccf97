/*
 * An excerpt is a database in memory with only the rows that some queries read. Unlike in store_copy.h, the rows are
 * as they are in the source, with their ids, so nothing is packed again and those queries get the very same answers.
 *
 * Every excerpt has the source's runs, boots, kinds and recordings, whole. It is read as a memory file.
 */
#pragma once

#include "schema/read/metric_scan.h"
#include "schema/read/store_reader.h"

struct history_part {
    struct window window;
    enum tier finest;      /* that is wanted */
    bool is_fine_if_small; /* if it has few samples, the fine tier is wanted instead */
};

struct history_parts {
    VECTOR_FIELDS(struct history_part);
};

struct excerpt;

/* Once it has `size_max` bytes, it fails with the code ENOSPC. */
struct error *excerpt_start(struct store_reader *from, size_t size_max, struct excerpt **out);
void excerpt_free(struct excerpt *excerpt);
DEFINE_CLEANUP(excerpt, struct excerpt *, excerpt_free)

/* What a scan's caller goes on to read of the blocks that it visits. */
enum excerpt_names {
    NAMES_OF_ROOTS,  /* only the outermost location of each stack */
    NAMES_READ,      /* only the code that has been read from the source so far */
    NAMES_OF_VISITS, /* all the code in the stacks or summaries that it is given */
    NAMES_OF_BLOCKS, /* all the code in both, whichever it is given */
};

/*
 * Adds what one scan reads; its visitors are not called. The excerpt then has only the tiers that the scan chose, and
 * makes its readers choose the same. `covered` gets the window that the answer is really about.
 */
struct error *excerpt_add_scan(struct excerpt *excerpt, const struct store_query *query, enum excerpt_names names,
                               struct window *covered);
/*
 * Instead adds what any scan of those kinds within the parts may read: their finest tier, and all coarser ones. Its
 * `tiers` says from when on each is there.
 */
struct error *excerpt_add_parts(struct excerpt *excerpt, struct kind_names kinds, const struct history_parts *parts);
struct error *excerpt_add_metrics(struct excerpt *excerpt, const struct metric_query *query);
void excerpt_add_events(struct excerpt *excerpt, struct window window);

/* Appends the database's bytes. */
struct error *excerpt_finish(struct excerpt *excerpt, struct buffer *out);
