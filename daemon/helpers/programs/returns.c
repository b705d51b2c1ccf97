#include "daemon/helpers/programs/returns.h"

#include <sys/param.h>

#include "daemon/binary/elf/frame_entries.h"
#include "daemon/binary/symbols/plt.h"
#include "daemon/binary/unwind/instructions.h"
#include "daemon/runtimes/runtime.h"

enum {
    FUNCTIONS_MAX = 64
};

#ifdef ARCH_ARM64
#define RETURN_CODE "\xc0\x03\x5f\xd6"
#else
#define RETURN_CODE "\xc3"
#endif

/* Only code that an FDE covers is decoded, from its start: a probe in the middle of an instruction would corrupt it. */
struct function_range {
    uint64_t start, end;
};

struct walk {
    const struct elf_file *file;
    struct plt *plt;
    VECTOR(struct function_range) all, reached;
};

static void list_function(void *context, const struct fde *fde)
{
    vector_push(&((struct walk *)context)->all, {fde->start, fde->end});
}

static bool covers(struct function_range function, uint64_t address)
{
    return address >= function.start && address < function.end;
}

static void reach(struct walk *walk, uint64_t address)
{
    struct plt_target target;
    if (plt_find(walk->plt, address, &target))
        address = *target.symbol ? runtime_symbol(walk->file, target.symbol).st_value : 0;
    vector_each (function, &walk->reached)
        if (covers(*function, address))
            return;
    vector_each (function, &walk->all) {
        if (address && covers(*function, address) && walk->reached.count < FUNCTIONS_MAX) {
            vector_push(&walk->reached, *function);
            return;
        }
    }
}

static void scan(struct walk *walk, struct function_range function, struct buffer *out)
{
    struct reader rest = elf_file_bytes_at(walk->file, function.start);
    struct reader code = reader_of(rest.at, MIN(reader_left(&rest), function.end - function.start));
    while (reader_left(&code)) {
        uint64_t address = function.start + (uint64_t)(code.at - rest.at), offset;
        struct instruction instruction = instruction_decode(&code);
        bool is_return = instruction.flow == FLOW_LEAVES &&
                         !memcmp(rest.at + (address - function.start), RETURN_CODE, strlen(RETURN_CODE));
        if (is_return && elf_file_code_offset(walk->file, address, &offset))
            buffer_uleb(out, offset);
        if (instruction.flow == FLOW_JUMP || instruction.flow == FLOW_BRANCH)
            reach(walk, address + (uint64_t)(int64_t)instruction.number);
    }
}

void returns_append(const struct elf_file *file, uint64_t address, struct buffer *out)
{
    struct walk walk = {.file = file, .plt = plt_new(file)};
    frame_entries_visit(file, list_function, &walk);
    reach(&walk, address);
    for (size_t i = 0; i < walk.reached.count; i++)
        scan(&walk, walk.reached.at[i], out);
    plt_free(walk.plt);
    vector_free(&walk.all);
    vector_free(&walk.reached);
}
