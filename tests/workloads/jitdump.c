/*
 * jitdump STEP...: writes ./jit-PID.dump and maps it. After each of up to three steps, it runs generated code for
 * 0.15 s. A step is one of these, or else the name of code that is loaded where the code before it was.
 *   lines   loads `with_lines`, whose loop is line 7 of /src/loop.x
 *   move    moves the code
 *   back    runs it where it was before the move, with no record
 *   half    writes half of a load
 *   junk    writes a record that has no size
 *   churn   loads 100 times 16 MB of other code, and then `after_churn`
 * With BUFFERED set, nothing is written before the end. With TICKS set, times are not those of CLOCK_MONOTONIC.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "phases.h"

static FILE *dump;

#define PUT(type, ...) fwrite((type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}), 1, dump)

static void put_header(uint32_t kind, size_t body_size)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    PUT(uint32_t, kind, (uint32_t)(16 + body_size));
    PUT(uint64_t, (uint64_t)(now.tv_sec * 1000000000 + now.tv_nsec) * (getenv("TICKS") ? 3 : 1));
}

static void put_load(uint64_t address, uint64_t size, const char *name, size_t missing)
{
    put_header(0, 40 + strlen(name) + 1 + sizeof(count_down));
    PUT(uint64_t, 0, address, address, size, 0);
    fwrite(name, strlen(name) + 1, 1, dump);
    fwrite(count_down, sizeof(count_down) - missing, 1, dump);
}

static void put_lines(uint64_t address)
{
    static const char file[] = "/src/loop.x";
    put_header(2, 16 + 3 * (16 + sizeof(file)));
    PUT(uint64_t, address, 3);
    const uint64_t offsets[] = {0, 4, 9};
    for (uint32_t i = 0; i < 3; i++) {
        PUT(uint64_t, address + offsets[i]);
        PUT(uint32_t, 6 + i, 0);
        fwrite(file, sizeof(file), 1, dump);
    }
    put_header(4, 24); /* for unwinding, and empty */
    PUT(uint64_t, 0, 0, 0);
}

/* Returns where the code is afterwards. */
static char *take_step(const char *step, char *code)
{
    uint64_t address = (uint64_t)code, size = sizeof(count_down);
    if (!strcmp(step, "move")) {
        put_header(1, 48);
        PUT(uint64_t, 0, address + 64, address, address + 64, size, 0);
        return code + 64;
    }
    if (!strcmp(step, "back"))
        return code - 64;
    if (!strcmp(step, "junk")) {
        PUT(uint64_t, 0, 0);
    } else if (!strcmp(step, "lines")) {
        put_lines(address);
        put_load(address, size, "with_lines", 0);
    } else if (!strcmp(step, "churn")) {
        for (int i = 0; i < 100; i++)
            put_load(1 << 28, 16 << 20, "filler", 0);
        put_load(address, size, "after_churn", 0);
    } else {
        put_load(address, size, step, strcmp(step, "half") ? 0 : 5);
    }
    return code;
}

int main(int argc, char **argv)
{
    char path[64];
    snprintf(path, sizeof(path), "jit-%d.dump", getpid());
    dump = fopen(path, "a+");
    if (!dump || mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
        return 1;
    PUT(uint32_t, 0x4a695444, 1, 40, 62, 0, (uint32_t)getpid());
    PUT(uint64_t, 0, 0);
    char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 1; i < argc && i <= 3; i++) {
        code = take_step(argv[i], code);
        generated = (void (*)(long))memcpy(code, count_down, sizeof(count_down));
        if (!getenv("BUFFERED"))
            fflush(dump);
        phases[i - 1]();
    }
    return fclose(dump);
}
