/* jit_churn PREFIX: generates 50,000 functions with names of their own, and runs each chain of 100 for a millisecond.
 */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

enum {
    CHAINS = 500,
    DEPTH = 100,
    SIZE = 16
};

/* push %rbp; mov %rsp, %rbp; call the next; pop %rbp; ret */
static const unsigned char call_next[SIZE] = {0x55, 0x48, 0x89, 0xe5, 0xe8, SIZE - 9, 0, 0, 0, 0x5d, 0xc3};
/* push %rbp; mov %rsp, %rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
static const unsigned char count_down[SIZE] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3};

int main(int argc, char **argv)
{
    char path[64];
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    char(*code)[SIZE] = mmap(NULL, (size_t)CHAINS * DEPTH * SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (argc != 2 || !map || code == MAP_FAILED)
        return 1;
    for (int i = 0; i < CHAINS * DEPTH; i++) {
        memcpy(code[i], (i + 1) % DEPTH ? call_next : count_down, SIZE);
        fprintf(map, "%p %x %s_%d\n", (void *)code[i], SIZE, argv[1], i);
    }
    fclose(map);
    for (int i = 0; i < CHAINS * DEPTH; i += DEPTH)
        for (double end = cpu_seconds() + 0.001; cpu_seconds() < end;)
            ((void (*)(long))code[i])(100000);
    return 0;
}
