#include "cli/formats/pprof_read.h"
#include "tests/fuzz/reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    return fuzz_reader(&pprof_input, bytes, size);
}
