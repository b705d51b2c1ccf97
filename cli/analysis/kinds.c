#include "cli/analysis/kinds.h"

const struct kind kinds[] = {
    {"cpu", KIND_BIT(KIND_CPU), SAMPLES_UNIT, "CPU time", "nanoseconds", "cpu"},
    {"offcpu", KIND_BIT(KIND_OFFCPU), WAIT_UNIT, "off the CPU", "nanoseconds", "offcpu"},
    {"wall", KIND_BIT(KIND_CPU) | KIND_BIT(KIND_OFFCPU), WAIT_UNIT, "on and off the CPU", "nanoseconds", "wall"},
    {"faults", KIND_BIT(KIND_FAULTS), BYTES_UNIT, "faulted in", BYTES_UNIT, "faults"},
    {"alloc", KIND_BIT(KIND_ALLOC), BYTES_UNIT, "allocated", BYTES_UNIT, "alloc"},
    {"live", KIND_BIT(KIND_ALLOC) | KIND_BIT(KIND_FREE), BYTES_UNIT, "not freed", BYTES_UNIT, "alloc"},
    {0},
};
