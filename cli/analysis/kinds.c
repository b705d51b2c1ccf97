#include "cli/analysis/kinds.h"

const struct kind kinds[] = {
    {"cpu", {{KIND_CPU}}, SAMPLES_UNIT, "CPU time", NANOSECONDS_UNIT, "cpu", 1},
    {"offcpu", {{KIND_OFFCPU}}, WAIT_UNIT, "off the CPU", NANOSECONDS_UNIT, "offcpu", 2},
    {"wall", {{KIND_CPU, KIND_OFFCPU}}, WAIT_UNIT, "on and off the CPU", NANOSECONDS_UNIT, "wall", 3},
    {"faults", {{"faults"}}, BYTES_UNIT, "faulted in", BYTES_UNIT, "faults", 4},
    {"alloc", {{KIND_ALLOC}}, BYTES_UNIT, "allocated", BYTES_UNIT, "alloc", 8},
    {"live", {{KIND_ALLOC, KIND_FREE}}, BYTES_UNIT, "not freed", BYTES_UNIT, "alloc", 24},
    {0},
};
