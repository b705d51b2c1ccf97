#include "cli/analysis/kinds.h"

const struct kind kinds[] = {
    {"cpu", KIND_CPU, SAMPLES_UNIT, "CPU time", "nanoseconds"},
    {0},
};
