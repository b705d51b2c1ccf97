/* CFI, Go's table and machine code, into an unwind table. */
#include "daemon/binary/unwind/table.h"
#include "daemon/runtimes/runtime.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    scoped(elf_file) struct elf_file *file = NULL;
    scoped(error) struct error *error = elf_file_adopt(xmemdup(bytes, size), size, &file);
    if (error)
        return 0;
    scoped(built_table) struct built_table built = {0};
    runtime_recognise(file, &(struct runtime){0});
    table_build(file, &built);
    elf_file_content_hash(file);
    REQUIRE(built.words.count % CHUNK_WORDS == 0);
    REQUIRE(built.table.index_at + built.table.buckets <= built.words.count);
    return 0;
}
