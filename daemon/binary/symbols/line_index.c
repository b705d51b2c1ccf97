/* A stretch is its first row, the changes to it, and a zero. A change starts with twice its step in the address. */
#include "daemon/binary/symbols/line_index.h"

#include "common/reader.h"

enum {
    STRETCH_SIZE = 96,
    HAS_FILE = 1
};

static void close_stretch(struct line_index *index)
{
    if (index->start == index->end)
        return;
    buffer_uleb(&index->changes, 0);
    range_index_add(&index->stretches, index->start, index->end, (uint32_t)index->place);
}

void line_index_add(struct line_index *index, struct line_row row, uint64_t end)
{
    struct buffer *out = &index->changes;
    bool has_file = row.file != index->last.file;
    if (!out->count || row.address != index->end || out->count - index->place > STRETCH_SIZE) {
        close_stretch(index);
        index->start = row.address;
        index->place = out->count;
        buffer_uleb(out, row.address);
        buffer_uleb(out, row.file);
        buffer_uleb(out, row.line);
        index->last = row;
    } else if (has_file || row.line != index->last.line) {
        buffer_uleb(out, (row.address - index->last.address) << 1 | has_file);
        buffer_zigzag(out, (int32_t)(row.line - index->last.line));
        if (has_file)
            buffer_uleb(out, row.file);
        index->last = row;
    }
    index->end = end;
}

void line_index_seal(struct line_index *index)
{
    close_stretch(index);
    range_index_seal(&index->stretches, NULL, NULL);
    vector_shrink(&index->changes);
}

struct line_row line_index_find(const struct line_index *index, uint64_t address)
{
    struct range stretch;
    if (!range_index_find(&index->stretches, address, &stretch))
        return (struct line_row){0};
    struct reader in = reader_from(reader_of(index->changes.at, index->changes.count), stretch.value);
    struct line_row row = {.address = read_uleb(&in)};
    row.file = (uint32_t)read_uleb(&in);
    row.line = (uint32_t)read_uleb(&in);
    for (uint64_t step; (step = read_uleb(&in)) && (row.address += step >> 1) <= address;) {
        row.line += (uint32_t)read_zigzag(&in);
        row.file = step & HAS_FILE ? (uint32_t)read_uleb(&in) : row.file;
    }
    return row;
}

void line_index_cleanup(struct line_index *index)
{
    vector_free(&index->stretches);
    vector_free(&index->changes);
}
