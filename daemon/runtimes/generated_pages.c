#include "daemon/runtimes/generated_pages.h"

#include <sys/param.h>

#include "common/budget.h"
#include "daemon/capture/sampler_tables.h"

enum {
    PAGE_BLOCKS = LATE_STACK_PIECE / CODE_BLOCK_SIZE,
    PAGE_MEMORY = PAGE_BLOCKS * 1024, /* with the kernel's headers */
};

static void unload(struct generated_pages *pages, size_t place)
{
    struct code_place *page = &pages->loaded.at[place];
    for (u64 i = 0; i < PAGE_BLOCKS; i++)
        sampler_remove_code_block(pages->sampler,
                                  (struct code_place){page->process, page->address + i * CODE_BLOCK_SIZE});
    memmove(page, page + 1, (--pages->loaded.count - place) * sizeof(*page));
    budget_charge(-PAGE_MEMORY);
}

bool generated_pages_add(struct generated_pages *pages, struct code_place page, struct reader window,
                         enum code_style *style)
{
    struct code_page rules;
    if (error_report(error_wrap(worker_analyse(binaries_worker(pages->binaries), window, &rules),
                                "cannot analyse generated code")))
        return false;
    *style = (enum code_style)rules.blocks[0].style;
    for (size_t i = pages->loaded.count; i--;)
        if (!memcmp(&pages->loaded.at[i], &page, sizeof(page)))
            unload(pages, i);
    size_t most = MIN(budget_share(SHARE_GENERATED_RULES) / PAGE_MEMORY, CODE_BLOCKS_MAX / PAGE_BLOCKS);
    if (pages->loaded.count && pages->loaded.count >= most)
        unload(pages, 0);
    vector_push(&pages->loaded, page);
    budget_charge(PAGE_MEMORY);
    bool is_loaded = true;
    for (u64 i = 0; i < PAGE_BLOCKS; i++)
        is_loaded &= sampler_set_code_block(
            pages->sampler, (struct code_place){page.process, page.address + i * CODE_BLOCK_SIZE}, &rules.blocks[i]);
    return is_loaded;
}

void generated_pages_forget(struct generated_pages *pages, u64 process)
{
    for (size_t i = pages->loaded.count; i--;)
        if (pages->loaded.at[i].process == process)
            unload(pages, i);
}
