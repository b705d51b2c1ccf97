/* What every fuzz target has. Its entry point is libFuzzer's. */
#pragma once

#include <stdint.h>
#include <sys/mman.h>

#include "common/error.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

#define REQUIRE(condition) ((condition) ? (void)0 : abort())

static inline int file_holding(const uint8_t *bytes, size_t size)
{
    int fd = memfd_create("input", MFD_CLOEXEC);
    REQUIRE(fd >= 0 && write(fd, bytes, size) == (ssize_t)size);
    return fd;
}
