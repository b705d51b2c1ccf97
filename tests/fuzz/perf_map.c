#include "daemon/runtimes/perf_map.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    scoped(fd) int fd = file_holding(bytes, size / 2);
    scoped(code_map) struct code_map map = {0};
    scoped(vector) struct buffer name = {0};
    code_map_refresh(&map, &perf_map_format, fd, 10000);
    REQUIRE(write(fd, bytes + size / 2, size - size / 2) >= 0);
    code_map_refresh(&map, &perf_map_format, fd, 10000);
    REQUIRE(map.read_size <= size);
    if (size % 2 && map.entries.count)
        code_map_forget_older_half(&map);
    for (size_t i = 0; i < map.entries.count && i < 64; i++)
        if (perf_map_name(&map, fd, map.entries.at[i].start, (uint32_t)size / 2, (uint32_t)size, &name))
            REQUIRE(name.count && !strchr(buffer_text(&name), '\n'));
    return 0;
}
