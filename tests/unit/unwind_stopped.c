/* unwind_stopped PID: prints how the unwinder ends a stopped process's stack, and each frame's address, leaf first. */
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "daemon/binary/unwind/native.h"
#include "daemon/binary/unwind/table.h"
#include "daemon/capture/vdso.h"

enum {
    FIRST_TABLE = TABLE_OF_JIT + 1,
    START_STACK_FIELD = 28
};

struct mapping {
    struct code_range range;
    struct built_table built;
};

static char *proc;
static int memory;
static VECTOR(struct mapping) mappings;

static FILE *open_proc(const char *name)
{
    scoped(memory) char *path = xasprintf("%s/%s", proc, name);
    FILE *file = fopen(path, "re");
    if (!file)
        err(1, "%s", path);
    return file;
}

static bool read_word(void *context __attribute__((unused)), u64 address, u64 *word)
{
    return pread(memory, word, sizeof(*word), (off_t)address) == sizeof(*word);
}

static bool add_mapping(u64 address)
{
    scoped(file) FILE *maps = open_proc("maps");
    for (char line[PATH_MAX + 128], *rest; fgets(line, sizeof(line), maps);) {
        struct mapping mapping = {.range.start = strtoul(line, &rest, 16)};
        mapping.range.end = strtoul(rest + 1, &rest, 16);
        mapping.range.offset = strtoul(rest + strlen(" r-xp "), NULL, 16);
        if (address < mapping.range.start || address >= mapping.range.end || rest[3] != 'x')
            continue;
        scoped(memory) char *path = xasprintf("%s/map_files/%lx-%lx", proc, mapping.range.start, mapping.range.end);
        struct opened_file opened = {.fd = open(path, O_RDONLY)};
        scoped(elf_file) struct elf_file *file = NULL;
        if ((strstr(line, "[vdso]") && error_report(vdso_open(&opened))) ||
            error_report(elf_file_open(opened.fd, &file)))
            return false;
        table_build(file, &mapping.built);
        mapping.built.table.id = FIRST_TABLE + (u32)mappings.count;
        vector_push(&mappings, mapping);
        return true;
    }
    return false;
}

static bool find_mapping(void *context __attribute__((unused)), u64 address, struct code_range *range,
                         struct table *table)
{
    do {
        vector_each (mapping, &mappings) {
            if (address >= mapping->range.start && address < mapping->range.end) {
                *range = mapping->range;
                *table = mapping->built.table;
                return true;
            }
        }
    } while (add_mapping(address));
    return false;
}

static const struct chunk *find_chunk(void *context __attribute__((unused)), struct chunk_key key)
{
    return (const struct chunk *)mappings.at[key.table - FIRST_TABLE].built.words.at + key.number;
}

static u64 first_stack_pointer(void)
{
    scoped(file) FILE *file = open_proc("stat");
    char line[2048];
    const char *field = fgets(line, sizeof(line), file) ? strrchr(line, ')') : NULL;
    for (int number = 2; field && number < START_STACK_FIELD; number++)
        field = strchr(field + 1, ' ');
    return field ? strtoul(field, NULL, 10) : 0;
}

int main(int argc, char **argv)
{
    pid_t pid = argc == 2 ? (pid_t)strtol(argv[1], NULL, 10) : 0;
    struct user_regs_struct r;
    if (ptrace(PTRACE_SEIZE, pid, 0, 0) || waitpid(pid, NULL, __WALL) < 0 || ptrace(PTRACE_GETREGS, pid, 0, &r))
        err(1, "cannot read the registers of %d", pid);
    proc = xasprintf("/proc/%d", pid);
    scoped(file) FILE *memory_file = open_proc("mem");
    memory = fileno(memory_file);
    struct frame_state state = {
        {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15},
        r.rip,
        first_stack_pointer(),
        r.fs_base,
        ~0U,
        false};

    scoped(memory) struct unwind_scratch *scratch = unwind_scratch_new();
    u64 frames[FRAMES_MAX];
    u32 depth = 0;
    struct unwind_source source = {read_word, find_mapping, find_chunk, .context = NULL};
    puts(unwind_natively(scratch, &source, &state, frames, &depth) == STACK_WHOLE ? "whole" : "incomplete");
    for (u32 i = 0; i < depth; i++) {
        const struct code_range *range = &mappings.at[frame_owner(frames[i]) - FIRST_TABLE].range;
        printf("%#lx\n", range->start + frame_offset(frames[i]) - range->offset + (i > 0));
    }
    return 0;
}
