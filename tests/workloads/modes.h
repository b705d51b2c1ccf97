/* For a workload with several modes: `PROGRAM MODE ARGUMENT...` calls the function MODE straight from main. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "spin.h"

#define MUST(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))

#define MODE(name)                                                                                                     \
    if (argc > 1 && !strcmp(argv[1], #name)) {                                                                         \
        name(argv + 2);                                                                                                \
        return 0;                                                                                                      \
    }

/* Repeats a statement for so much CPU time, and looks at the clock once in a batch. */
#define REPEAT_FOR(seconds, batch)                                                                                     \
    for (double end = cpu_seconds() + (seconds); cpu_seconds() < end;)                                                 \
        for (int turn = 0; turn < (batch); turn++)
