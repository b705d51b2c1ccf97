/*
 * Turns a JIT's name for some code into a function, so that all the tiers and instances of one group together. The
 * text is the name and, if the JIT told of the code's line, a second line of `LINE FILE`.
 */
#pragma once

#include "schema/write/store_writer.h"

uint32_t jit_frame_store(struct store_writer *store, uint32_t module, uint64_t offset, const char *text);
