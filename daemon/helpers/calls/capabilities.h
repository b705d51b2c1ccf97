/* The calling thread's capabilities, a bit each. */
#pragma once

#include <linux/capability.h>
#include <stdint.h>

#include "common/error.h"

#define CAPABILITY(number) (UINT64_C(1) << (number))

uint64_t capabilities_held(void);
/* Gives up all others for good: running a program does not bring them back, even for root. */
struct error *capabilities_keep(uint64_t kept);
