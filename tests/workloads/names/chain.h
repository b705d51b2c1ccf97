#pragma once

extern volatile int sink;

__attribute__((always_inline)) static inline void innermost(void)
{
    sink = 0x5eed0001;
}
