/* A .NET assembly: its PE headers, metadata, precompiled code and PDB. What follows a mark is the PDB beside it. */
#include "daemon/binary/dotnet/assembly.h"
#include "bpf/runtimes/dotnet_layout.h"
#include "daemon/binary/dotnet/bundle.h"
#include "tests/fuzz/fuzz.h"

#define MARK "PDB:"

static int open_pdb(void *context, const char *path __attribute__((unused)), unsigned attempt)
{
    struct reader *input = context;
    const uint8_t *mark = memmem(input->at, reader_left(input), MARK, strlen(MARK));
    errno = ERANGE;
    return mark && !attempt ? file_holding(mark + strlen(MARK), (size_t)(input->end - mark) - strlen(MARK)) : -1;
}

static void try_as_bundle(int fd, struct reader input)
{
    size_t size = reader_left(&input);
    scoped(bundle) struct bundle *bundle =
        bundle_open(fd, "/input", &(struct debug_files){open_pdb, .context = &input});
    if (!bundle)
        return;
    scoped(built_table) struct built_table built;
    bundle_build_table(bundle, &built);
    struct source_frame frame;
    for (size_t offset = 0; offset < size; offset += 13 + size / 512)
        REQUIRE(!bundle_lookup(bundle, offset, &frame) || *frame.name);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct reader input = reader_of(bytes, size);
    scoped(fd) int fd = file_holding(bytes, size);
    scoped(assembly) struct assembly *assembly =
        assembly_open(fd, "/input.dll", &(struct debug_files){open_pdb, .context = &input});
    if (!assembly) {
        has_precompiled_code(fd);
        try_as_bundle(fd, input);
        return 0;
    }
    scoped(built_table) struct built_table built;
    assembly_build_table(assembly, &built);
    REQUIRE(built.words.count % CHUNK_WORDS == 0);
    assembly_content_hash(assembly);
    for (size_t offset = 0; offset < size; offset += 13 + size / 512)
        REQUIRE(*assembly_lookup(assembly, offset).name);
    for (u64 row = 0; row < 8; row++)
        REQUIRE(*assembly_lookup(assembly, il_offset_of(row, size % 16)).name);
    return 0;
}
