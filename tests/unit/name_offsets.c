/*
 * name_offsets FILE [ROOT...] prints the frames at each hexadecimal file offset on standard input, one a line with
 * tabs between the fields, and a blank line after each chain. Debug files are sought under each ROOT.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "common/memory.h"
#include "daemon/binary/symbols/symbolizer.h"

static int open_in_root(void *context, const char *path, unsigned attempt)
{
    char **roots = context;
    if (!roots[attempt]) {
        errno = ERANGE;
        return -1;
    }
    scoped(memory) char *full_path = xasprintf("%s%s", roots[attempt], path);
    return open(full_path, O_RDONLY | O_CLOEXEC);
}

static struct error *name_offsets(const char *path, char **roots)
{
    scoped(fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno("%s", path);
    scoped(symbolizer) struct symbolizer *symbolizer = NULL;
    TRY(symbolizer_open(fd, path, &(struct debug_files){open_in_root, .context = roots}, &symbolizer));
    for (char line[64]; fgets(line, sizeof(line), stdin);) {
        if (!strcmp(line, "rest\n")) {
            symbolizer_rest(symbolizer);
            continue;
        }
        const struct source_frame *frames = NULL;
        size_t count = symbolizer_lookup(symbolizer, strtoull(line, NULL, 16), BY_OFFSET, &frames);
        for (const struct source_frame *frame = frames; frame < frames + count; frame++)
            printf("%s\t%s\t%s\t%s\t%s\t%" PRIu32 "\t%s\t%" PRIu32 "\t%d\n", frame->name, frame->instance,
                   frame->linkage_name, frame->namespace_name, frame->file, frame->line, frame->definition_file,
                   frame->definition_line, frame->is_unnamed);
        putchar('\n');
    }
    return NULL;
}

int main(int count, char **arguments)
{
    return error_report(count < 2 ? error_new("give a file") : name_offsets(arguments[1], arguments + 2));
}
