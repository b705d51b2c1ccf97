#include "daemon/pipeline/cpu_ledger.h"

void cpu_ledger_add(struct cpu_ledger *ledger, const struct cpu_totals *totals, int64_t period)
{
    const struct cpu_totals last = ledger->last;
    ledger->last = *totals;
    if (!last.reading.series || last.reading.series != totals->reading.series || totals->time <= last.time)
        return;
    struct cpu_account *account = &ledger->unwritten;
    account->window = (struct window){account->period ? account->window.since : last.time, totals->time};
    account->period = period;
    account->stored += (int64_t)(totals->stored - last.stored) * period;
    account->lost += (int64_t)(totals->lost - last.lost) * period;
    account->used += totals->reading.used - last.reading.used;
    account->stolen += totals->reading.stolen - last.reading.stolen;
    account->interruptions += totals->reading.interruptions - last.reading.interruptions;
    account->is_lower_bound = totals->reading.is_lower_bound;
}
