#pragma once

#include "bpf/core/abi.h"

/* If the object at that address is a Python that has not started yet, has it take its small objects from malloc. */
void python_use_malloc(u64 address);
