#include "schema/format/location_page.h"

#include "schema/format/database.h"

bool location_page_decode(struct location_page *page, struct reader in)
{
    page->entries.count = page->frames.count = 0;
    while (reader_left(&in)) {
        uint64_t offset = read_uleb(&in), flagged_count = read_uleb(&in), count = flagged_count / 2;
        if (!count || count > UINT16_MAX || count > reader_left(&in) || page->entries.count == PAGE_LOCATIONS)
            return false;
        vector_push(&page->entries, {offset, (uint32_t)page->frames.count, (uint16_t)count, flagged_count % 2});
        for (struct frame *frame = vector_extend(&page->frames, count); count--; frame++) {
            frame->function = (uint32_t)read_uleb(&in);
            frame->file = (uint32_t)read_uleb(&in);
            frame->line = frame->file ? (uint32_t)read_uleb(&in) : 0;
        }
    }
    return !in.overrun;
}

void location_page_load(struct location_page *page, struct database *db, struct sqlite3_stmt *row)
{
    page->id = column_id(row, 0);
    page->module = column_id(row, 1);
    if (location_page_decode(page, column_blob(row, 3)))
        return;
    page->entries.count = page->frames.count = 0;
    database_note_damage(db, "location page %u", page->id);
}

void location_page_encode(const struct location_page *page, struct buffer *out)
{
    vector_each (entry, &page->entries) {
        buffer_uleb(out, entry->offset);
        buffer_uleb(out, entry->frame_count * 2U + entry->is_provisional);
        for (uint32_t i = 0; i < entry->frame_count; i++) {
            const struct frame *frame = &page->frames.at[entry->first_frame + i];
            buffer_uleb(out, frame->function);
            buffer_uleb(out, frame->file);
            if (frame->file)
                buffer_uleb(out, frame->line);
        }
    }
}

void location_page_set(struct location_page *page, uint32_t place, const struct location *location)
{
    vector_pad(&page->entries, place + 1);
    page->entries.at[place] = (struct page_entry){location->offset, (uint32_t)page->frames.count,
                                                  (uint16_t)location->frame_count, location->is_provisional};
    memcpy(vector_extend(&page->frames, location->frame_count), location->frames,
           location->frame_count * sizeof(*location->frames));
}

void location_page_cleanup(struct location_page *page)
{
    vector_free(&page->entries);
    vector_free(&page->frames);
}
