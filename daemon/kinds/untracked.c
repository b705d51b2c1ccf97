/* Growth of a process that its allocations do not explain: it went to mmap, or to an allocator that is not followed. */
#include <sys/param.h>

#include "daemon/kinds/free.h"
#include "daemon/kinds/source.h"

/* Stacks, data and an allocator's own waste come to less than this, and a quarter of what is allocated. */
enum {
    USUAL_UNEXPLAINED = 16 << 20
};

static struct kind_needs prepare(struct probes *probes, const struct sampler_scope *scope __attribute__((unused)),
                                 int64_t timer_period __attribute__((unused)))
{
    probes_use(probes, "on_growth");
    return (struct kind_needs){0};
}

/* The samples add up to the most that has been unexplained at one time. */
static void add(struct sample_output *out, const struct sample_record *record, struct new_sample *sample)
{
    struct heap_size *size = heap_size_of(out, record);
    size->held = MAX(size->live, MIN(size->held, record->detail));
    u64 unexplained = record->weight - MIN(size->held, record->weight);
    if (unexplained <= size->untracked || unexplained < USUAL_UNEXPLAINED + size->held / 4)
        return;
    sample->weight = (int64_t)(unexplained - size->untracked);
    size->untracked = unexplained;
    out->add(out, sample);
}

const struct source untracked_source = {.group = "alloc", .is_only_in_group = true, .prepare = prepare, .add = add};
