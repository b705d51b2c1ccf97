/*
 * Finds the instructions at which a function returns. The kernel's own probe on a return swaps the return address, and
 * so a C++ exception that passes through the function would end the process.
 */
#pragma once

#include "common/buffer.h"
#include "daemon/binary/elf/elf_file.h"

/* Appends their offsets in the file, each as a ULEB. They include those of the functions that it ends by jumping to. */
void returns_append(const struct elf_file *file, uint64_t address, struct buffer *out);
