/* MD5, as in RFC 1321, because DWARF 5 has that checksum of each source file. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Each half holds 8 bytes of the digest, little-endian. */
struct md5 {
    uint64_t first, last;
};

struct md5 md5_of(const void *bytes, size_t size);
