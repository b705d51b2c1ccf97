#include "daemon/binary/jit/jitdump.h"
#include "daemon/binary/jit/jit_frames.h"
#include "tests/fuzz/fuzz.h"

enum {
    MEMORY_MAX = 1 << 20
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    scoped(fd) int fd = file_holding(bytes, size / 2);
    struct jitdump dump = {0};
    scoped(vector) struct buffer name = {0};
    scoped(jit_name_parts) struct jit_name_parts parts = {0};
    code_map_refresh(&dump.map, &jitdump_format, fd, MEMORY_MAX);
    REQUIRE(pwrite(fd, bytes + size / 2, size - size / 2, (off_t)size / 2) >= 0);
    code_map_refresh(&dump.map, &jitdump_format, fd, MEMORY_MAX);
    REQUIRE(dump.map.read_size <= size && code_map_memory(&dump.map) <= MEMORY_MAX);
    if (size % 2 && dump.map.entries.count)
        code_map_forget_older_half(&dump.map);
    for (size_t i = 0; i < dump.map.entries.count && i < 64; i++) {
        int64_t time = (int64_t)(dump.read.newest - i % 2);
        struct jitdump_moment moment = jitdump_moment(&dump, fd, time, 0, INT64_MAX);
        if (!jitdump_name(&dump, fd, dump.map.entries.at[i].start + i % 8, moment, &name))
            continue;
        const char *text = buffer_text(&name);
        REQUIRE(*text && *text != '\n' && strlen(text) == name.count && strchr(text, '\n') == strrchr(text, '\n'));
        REQUIRE(*jit_frame_parse(buffer_text(&name), &parts).name);
    }
    code_map_cleanup(&dump.map);
    return 0;
}
