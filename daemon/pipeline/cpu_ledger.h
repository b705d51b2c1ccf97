/* Compares the CPU time that was sampled with what the kernel counted, from one reading of its account to the next. */
#pragma once

#include "daemon/capture/cpu_meter.h"
#include "schema/model/model.h"

/* A moment, with all figures counted from the start of sampling. */
struct cpu_totals {
    int64_t time;
    struct cpu_reading reading;
    uint64_t stored, lost; /* samples */
};

struct cpu_ledger {
    struct cpu_totals last;
    struct cpu_account unwritten; /* its period is 0 while it is empty */
};

void cpu_ledger_add(struct cpu_ledger *ledger, const struct cpu_totals *totals, int64_t period);
