#include "cli/formats/gzip_write.h"

#include <libdeflate.h>

enum {
    LEVEL = 2
};

void gzip_append(struct buffer *out, const void *bytes, size_t size)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(LEVEL);
    if (!compressor)
        abort(); /* memory has run out */
    size_t room = libdeflate_gzip_compress_bound(compressor, size);
    vector_reserve(out, out->count + room);
    out->count += libdeflate_gzip_compress(compressor, bytes, size, out->at + out->count, room);
    libdeflate_free_compressor(compressor);
}
