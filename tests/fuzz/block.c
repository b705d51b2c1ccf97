/* Blocks, summaries and location pages. The input is taken both as it is and as sections to compress, to get past
 * zstd. */
#include <zstd.h>

#include "schema/format/block.h"
#include "schema/format/location_page.h"
#include "schema/format/summary.h"
#include "tests/fuzz/fuzz.h"

static void unpack(struct reader packed)
{
    scoped(block) struct block block = {0};
    if (!block_open(packed, &block) || !block_unpack(&block, 0))
        return;
    vector_each (owner, &block.threads)
        label_set_find(labelled_owners_labels(&block.labels, *owner), "key");
    for (size_t i = 0; i < block.nodes.count; i++)
        REQUIRE(block.nodes.at[i].parent < i || block.nodes.at[i].parent == NO_NODE);
    for (size_t i = 0; i < block.samples.count; i++)
        REQUIRE(block.samples.at[i].stack < block.nodes.count);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    unpack(reader_of(bytes, size));
    scoped(location_page) struct location_page page = {0};
    location_page_decode(&page, reader_of(bytes, size));
    scoped(summary) struct summary summary = {0};
    scoped(summary_cursor) struct summary_cursor cursor = {0};
    scoped(error) struct error *error = NULL;
    if (summary_parse(reader_of(bytes, size), &summary) && !(error = summary_cursor_start(&cursor, summary.whole.rows)))
        for (struct summary_row row; summary_next(&cursor, &row);)
            REQUIRE(cursor.in.at <= cursor.in.end);

    enum {
        HEADER = 3 + SECTION_COUNT
    };
    if (size < HEADER)
        return 0;
    scoped(vector) struct buffer packed = {0};
    buffer_append(&packed, bytes, HEADER);
    size_t room = ZSTD_compressBound(size);
    size_t written = ZSTD_compress(vector_extend(&packed, room), room, bytes + HEADER, size - HEADER, 1);
    unpack(reader_of(packed.at, HEADER + written));
    return 0;
}
