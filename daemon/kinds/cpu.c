/* CPU time, from a timer on each CPU. */
#include "daemon/kinds/source.h"

static struct kind_needs prepare(struct probes *probes, const struct sampler_scope *scope __attribute__((unused)),
                                 int64_t timer_period)
{
    probes_use_on_timers(probes, "on_timer");
    return (struct kind_needs){.period = timer_period};
}

/* A tick may stand for several periods. Each becomes a sample, and the last is dated `detail` before the tick. */
static void add(struct sample_output *out, const struct sample_record *record, struct new_sample *sample)
{
    sample->time -= (int64_t)record->detail + (record->count - 1) * sample->weight;
    sample->count = 1;
    for (u32 i = 0; i < record->count; i++, sample->time += sample->weight)
        out->add(out, sample);
}

const struct source cpu_source = {
    .group = "wall",
    .is_cpu_time = true,
    .prepare = prepare,
    .interrupts_code = true,
    .add = add,
};
