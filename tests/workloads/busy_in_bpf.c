/* busy_in_bpf SECONDS: writes a large value to a BPF map of its own, over and over. */
#include <linux/bpf.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "spin.h"

enum {
    VALUE_SIZE = 1 << 20
};

int main(int argc, char **argv)
{
    static char value[VALUE_SIZE];
    union bpf_attr map = {.map_type = BPF_MAP_TYPE_ARRAY, .key_size = 4, .value_size = VALUE_SIZE, .max_entries = 1};
    long fd = syscall(SYS_bpf, BPF_MAP_CREATE, &map, sizeof(map));
    if (argc != 2 || fd < 0)
        return 2;
    uint32_t key = 0;
    static union bpf_attr update;
    update.map_fd = (uint32_t)fd;
    update.key = (uintptr_t)&key;
    update.value = (uintptr_t)value;
    while (cpu_seconds() < strtod(argv[1], NULL))
        if (syscall(SYS_bpf, BPF_MAP_UPDATE_ELEM, &update, sizeof(update)))
            return 1;
    return 0;
}
