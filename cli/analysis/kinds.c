#include "cli/analysis/kinds.h"

const struct kind kinds[] = {
    {"cpu", KIND_CPU, "samples", "CPU time", "nanoseconds"},
    {0},
};
