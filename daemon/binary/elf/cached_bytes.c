#include "daemon/binary/elf/cached_bytes.h"

#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/cleanup.h"
#include "common/hash.h"

enum {
    CHECKSUM_SIZE = sizeof(uint64_t),
    PIECE_SIZE = 1 << 20,
};

/* A piece at a time, so that they are never all in memory. */
static uint64_t checksum_of(const struct cached_bytes *bytes)
{
    uint64_t checksum = bytes->key;
    for (size_t done = 0; done < bytes->size; done += PIECE_SIZE) {
        size_t size = MIN(bytes->size - done, PIECE_SIZE);
        checksum = hash_bytes(bytes->at + done, size, checksum);
        madvise(bytes->at + done, size, MADV_DONTNEED);
    }
    return checksum;
}

/* A size of 0 maps what is there, to be read. */
static bool map(const struct cache_files *files, uint64_t key, size_t size, struct cached_bytes *out)
{
    scoped(fd) int fd = files && files->open ? files->open(files->context, key, size ? size + CHECKSUM_SIZE : 0) : -1;
    off_t whole = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);
    void *at = whole > CHECKSUM_SIZE ? mmap(NULL, (size_t)whole, PROT_READ | (size ? PROT_WRITE : 0), MAP_SHARED, fd, 0)
                                     : MAP_FAILED;
    if (at != MAP_FAILED)
        *out = (struct cached_bytes){at, (size_t)whole - CHECKSUM_SIZE, key};
    return at != MAP_FAILED;
}

bool cached_bytes_find(const struct cache_files *files, uint64_t key, struct cached_bytes *out)
{
    if (!map(files, key, 0, out))
        return false;
    uint64_t checksum = checksum_of(out);
    if (memcmp(out->at + out->size, &checksum, CHECKSUM_SIZE) != 0)
        cached_bytes_cleanup(out);
    return out->at;
}

bool cached_bytes_create(const struct cache_files *files, uint64_t key, size_t size, struct cached_bytes *out)
{
    /* Where the kernel cannot find room on the disk, this fails. A plain write would be killed. */
    if (map(files, key, size, out) &&
        (out->size != size || madvise(out->at, size + CHECKSUM_SIZE, MADV_POPULATE_WRITE) < 0))
        cached_bytes_cleanup(out);
    return out->at;
}

void cached_bytes_seal(struct cached_bytes *bytes)
{
    uint64_t checksum = checksum_of(bytes);
    memcpy(bytes->at + bytes->size, &checksum, CHECKSUM_SIZE);
}

void cached_bytes_rest(const struct cached_bytes *bytes)
{
    if (bytes->at)
        madvise(bytes->at, bytes->size, MADV_DONTNEED);
}

void cached_bytes_cleanup(struct cached_bytes *bytes)
{
    if (bytes->at)
        munmap(bytes->at, bytes->size + CHECKSUM_SIZE);
    *bytes = (struct cached_bytes){0};
}
