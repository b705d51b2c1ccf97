#include "cli/formats/perf_script_read.h"
#include "tests/fuzz/reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    return fuzz_reader(&perf_script_input, bytes, size);
}
