/* Symbols, DWARF, Go's table and mangled names. */
#include "daemon/binary/symbols/symbolizer.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    scoped(fd) int fd = file_holding(bytes, size);
    scoped(symbolizer) struct symbolizer *symbolizer = NULL;
    scoped(error) struct error *error = symbolizer_open(fd, "/input", NULL, &symbolizer);
    for (size_t offset = 0, rests = 0; !error && offset < size; offset += 13 + size / 512) {
        const struct source_frame *frames = NULL;
        size_t count = symbolizer_lookup(symbolizer, offset, BY_OFFSET, &frames);
        REQUIRE(count >= 1 && count <= INLINE_DEPTH_MAX && *frames[count - 1].name);
        if (offset > size / 8 && rests++ < 2) /* which turns to another way of reading a compressed file */
            symbolizer_rest(symbolizer);
    }
    return 0;
}
