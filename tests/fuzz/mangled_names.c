/* The symbols of OCaml, Fortran and Cython, one to a line. */
#include "daemon/binary/symbols/name_cache.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    scoped(vector) struct buffer text = {0};
    buffer_append(&text, bytes, size);
    scoped(memory) char *lines = xstrdup(buffer_text(&text));
    struct name_cache names = {0};
    for (char *rest = lines, *symbol; (symbol = strsep(&rest, "\n"));) {
        struct source_frame frame = {0};
        name_cache_fill(&names, symbol, NAME_SYMBOL, &frame);
        REQUIRE(!strncmp(frame.name, frame.namespace_name, strlen(frame.namespace_name)));
    }
    name_cache_cleanup(&names);
    return 0;
}
