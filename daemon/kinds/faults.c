/* The memory that page faults add to a process. */
#include "common/clock.h"
#include "daemon/kinds/source.h"

enum {
    BYTES_A_SECOND = 256 << 20 /* A process that grows this fast gets as many samples as a timer gives. */
};

static struct kind_needs prepare(struct probes *probes, const struct sampler_scope *scope __attribute__((unused)),
                                 int64_t timer_period)
{
    probes_use(probes, "on_residence_change");
    return (struct kind_needs){BYTES_A_SECOND * timer_period / SECOND, BURSTY_RING_SIZE, USUAL_SPARE_SCRATCH};
}

const struct source faults_source = {.prepare = prepare};
