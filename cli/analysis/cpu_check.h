/* Compares the CPU time that was sampled with the kernel's own count for the same processes. */
#pragma once

#include "schema/read/store_reader.h"

enum cpu_verdict {
    CPU_NOT_COMPARED,
    CPU_AGREES,
    CPU_DIFFERS_BY_WAKEUPS, /* by more than chance, but no more than wake-ups and interrupts explain */
    CPU_DIFFERS,
};

struct cpu_check {
    enum cpu_verdict verdict;
    struct cpu_account total; /* the sum of all accounts; its period is their longest */
    struct cpu_account worst; /* the account that differs most, which may be the total */
};

struct error *cpu_check_read(struct store_reader *store, struct window window, struct cpu_check *out);
