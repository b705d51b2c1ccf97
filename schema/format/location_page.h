/* Up to 256 locations of one module in one row: a row each would cost more to write and read than all the samples. */
#pragma once

#include "common/buffer.h"
#include "common/reader.h"
#include "schema/model/model.h"

struct database;
struct sqlite3_stmt;

enum {
    PAGE_LOCATIONS = 256
};

struct page_entry {
    uint64_t offset;
    uint32_t first_frame;
    uint16_t frame_count;
    bool is_provisional;
};

struct location_page {
    uint32_t id, module;
    VECTOR(struct page_entry) entries;
    VECTOR(struct frame) frames;
};

/* Replaces the page's locations. False if the bytes are malformed. */
bool location_page_decode(struct location_page *page, struct reader in);
/* The same for a row of `location_pages`. Damage is noted, and leaves the page empty. */
void location_page_load(struct location_page *page, struct database *db, struct sqlite3_stmt *row);
void location_page_encode(const struct location_page *page, struct buffer *out);
/* `place` is an existing one, or the next. */
void location_page_set(struct location_page *page, uint32_t place, const struct location *location);
void location_page_cleanup(struct location_page *page);

static inline struct location location_page_get(const struct location_page *page, uint32_t place)
{
    const struct page_entry *entry = &page->entries.at[place];
    return (struct location){page->module, entry->frame_count, page->frames.at + entry->first_frame, entry->offset,
                             entry->is_provisional};
}
