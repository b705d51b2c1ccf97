#include "daemon/pipeline/cpu_ledger.h"

#include <sys/param.h>

/*
 * The kernel starts a task's clock when it is woken, while the CPU is still idle or runs the task before. It also
 * counts an idle CPU's interrupts, in which the timer cannot fire. Each takes up to about this long.
 */
#define INTERRUPTION_TIME (20 * MICROSECOND)

/*
 * How much of the kernel's CPU time may have gone into wake-ups, where no sample can see it. The time for each is
 * generous, and they are counted on the whole machine. So the result is capped, or it could excuse any shortfall.
 */
static int64_t most_in_wakeups(const struct cpu_reading *from, const struct cpu_reading *to, int64_t sampled)
{
    return MIN((to->interruptions - from->interruptions) * INTERRUPTION_TIME,
               sampled / 2 + (to->idle - from->idle) / 100);
}

void cpu_ledger_add(struct cpu_ledger *ledger, const struct cpu_totals *totals, int64_t period)
{
    const struct cpu_totals last = ledger->last;
    ledger->last = *totals;
    if (!last.reading.series || last.reading.series != totals->reading.series || totals->time <= last.time ||
        (totals->reading.is_lower_bound && totals->reading.used < last.reading.used))
        return;
    struct cpu_account *account = &ledger->unwritten;
    account->window = (struct window){account->period ? account->window.since : last.time, totals->time};
    account->period = period;
    int64_t stored = (int64_t)(totals->stored - last.stored) * period,
            lost = (int64_t)(totals->lost - last.lost) * period;
    account->stored += stored;
    account->lost += lost;
    account->used += totals->reading.used - last.reading.used;
    account->stolen += totals->reading.stolen - last.reading.stolen;
    account->wakeups += most_in_wakeups(&last.reading, &totals->reading, stored + lost);
    account->is_lower_bound = totals->reading.is_lower_bound;
}
