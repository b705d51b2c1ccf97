#include "daemon/binary/jit/perf_map.h"
#include "daemon/binary/jit/jit_frames.h"
#include "tests/fuzz/fuzz.h"

enum {
    MEMORY_MAX = 1 << 20
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    scoped(fd) int fd = file_holding(bytes, size / 2);
    scoped(code_map) struct code_map map = {0};
    scoped(vector) struct buffer name = {0};
    scoped(jit_name_parts) struct jit_name_parts parts = {0};
    code_map_refresh(&map, &perf_map_format, fd, MEMORY_MAX);
    REQUIRE(write(fd, bytes + size / 2, size - size / 2) >= 0);
    code_map_refresh(&map, &perf_map_format, fd, MEMORY_MAX);
    REQUIRE(map.read_size <= size && code_map_memory(&map) <= MEMORY_MAX);
    if (size % 2 && map.entries.count)
        code_map_forget_older_half(&map);
    for (size_t i = 0; i < map.entries.count && i < 64; i++) {
        if (!perf_map_name(&map, fd, map.entries.at[i].start, (uint32_t)size / 2, (uint32_t)size, &name))
            continue;
        REQUIRE(name.count && !strchr(buffer_text(&name), '\n'));
        REQUIRE(*jit_frame_parse(buffer_text(&name), &parts).name);
    }
    return 0;
}
