/*
 * jit NAME...: for each name in turn, appends a line for the same generated code to its perf map, and runs that code
 * for 0.15 s. `-` writes no line, and a name that ends in `~` gets half a line.
 */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "phases.h"

int main(int argc, char **argv)
{
    void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    generated = (void (*)(long))memcpy(code, count_down, sizeof(count_down));
    char path[64];
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    int map = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK, 0644);
    for (int i = 1; i < argc && i <= 3; i++) {
        if (strcmp(argv[i], "-") != 0)
            dprintf(map, "%p %zx %s%s", code, sizeof(count_down), argv[i], strchr(argv[i], '~') ? "" : "\n");
        phases[i - 1]();
    }
    return 0;
}
