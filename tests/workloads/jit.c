/*
 * jit NAME...: for each name in turn, appends a line for the same generated code to its perf map, and runs that code
 * for 0.15 s. `-` writes no line, and a name that ends in `~` gets half a line.
 */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

/* push %rbp; mov %rsp, %rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
static const unsigned char count_down[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3};
static void (*generated)(long);

#define PHASE(name)                                                                                                    \
    NOINLINE static void name(void)                                                                                    \
    {                                                                                                                  \
        for (double end = cpu_seconds() + 0.15; cpu_seconds() < end;)                                                  \
            generated(1000000 + __LINE__);                                                                             \
    }
PHASE(phase_1)
PHASE(phase_2)
PHASE(phase_3)

int main(int argc, char **argv)
{
    void (*const phases[])(void) = {phase_1, phase_2, phase_3};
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
