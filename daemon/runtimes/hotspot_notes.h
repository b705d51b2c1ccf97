/* Turns the notes on HotSpot's methods and stubs into names and lines. */
#pragma once

#include "daemon/runtimes/runtime.h"

/* As struct runtime_support describes them. */
void hotspot_describe(const struct code_parts *code, struct runtime_function *out);
uint32_t hotspot_find_line(const struct code_parts *code, uint32_t position);
