/* The process that a command runs in. */
#include <locale.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "cli/commands/command.h"
#include "common/programs.h"

/* Page faults took a fifth of a large query. The heap's first part stays in small pages, which suits a small one. */
static void use_huge_pages(void)
{
    enum {
        HUGE_PAGE = 2 << 20,
        SMALL_PART = 512 << 10,
        HEAP_STEP = 32 << 20,
        OWN_MAPPING_FROM = 4 << 20
    };
    mallopt(M_TOP_PAD, HEAP_STEP);
    mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_FROM);
    scoped(memory) char *start = xrealloc(NULL, SMALL_PART, 1);
    madvise((void *)roundup((uintptr_t)start + SMALL_PART, HUGE_PAGE), HEAP_STEP - 2 * HUGE_PAGE, MADV_HUGEPAGE);
}

void command_prepare_process(void)
{
    program_invocation_short_name = "fprofctl";
    use_huge_pages();
    /* Output is UTF-8 whatever the user's locale, and is measured as such. */
    setlocale(LC_CTYPE, "C.UTF-8");
}

struct error *command_hand_over(const char *program, const struct request *request)
{
    scoped(memory) char *path = NULL;
    TRY(program_find(program, &path));
    scoped(vector) VECTOR(char *) words = {0};
    vector_push(&words, path);
    for (char **word = request->command_line; *word; word++)
        vector_push(&words, *word);
    vector_push(&words, NULL);
    execv(path, words.at);
    return error_errno("cannot run %s", path);
}
