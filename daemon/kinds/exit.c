/*
 * What a process had not freed when it exited. It is stored like a free, but as a kind of its own, so that a view can
 * show either what was live at some time, or what was never freed.
 */
#include "daemon/kinds/free.h"
#include "daemon/kinds/source.h"

static struct kind_needs prepare(struct probes *probes, const struct sampler_scope *scope,
                                 int64_t timer_period __attribute__((unused)))
{
    probes_use(probes, "on_heap_exit");
    return (struct kind_needs){.period = heap_period(scope)};
}

static bool recall(struct sample_output *out, const struct sample_record *record, struct new_sample *sample)
{
    free_whole_heap(out, record, sample);
    return false;
}

const struct source exit_source = {.group = "alloc", .is_only_in_group = true, .prepare = prepare, .recall = recall};
