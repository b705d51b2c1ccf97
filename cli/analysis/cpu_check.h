/* Sets the CPU time that was sampled against the kernel's own account of the same scope. */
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
    struct cpu_account total; /* with the longest period */
    struct cpu_account worst; /* if they differ: the total, or one stretch */
};

struct error *cpu_check_read(struct store_reader *store, struct window window, struct cpu_check *out);
