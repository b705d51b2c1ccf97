/* Three functions that each run the same generated code for 0.15 s, so that a stack tells when it was taken. */
#pragma once

#include "spin.h"

/* push %rbp; mov %rsp, %rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
static const unsigned char count_down[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3};
static void (*generated)(long);

#define PHASE(name)                                                                                                    \
    NOINLINE static void name(void)                                                                                    \
    {                                                                                                                  \
        for (double end = cpu_seconds() + 0.15; cpu_seconds() < end;)                                                  \
            generated(1000000 + __LINE__);                                                                             \
    }
PHASE(phase_1)
PHASE(phase_2)
PHASE(phase_3)

static void (*const phases[])(void) = {phase_1, phase_2, phase_3};
