/* A library for this would be loaded by every query. fprof runs only on little-endian machines. */
#include "cli/commands/md5.h"

#include <math.h>
#include <string.h>

enum {
    BLOCK_SIZE = 64,
    STEPS = 64,
};

static void mix_block(uint32_t state[4], const uint32_t sines[STEPS], const uint8_t *block)
{
    static const unsigned shifts[4][4] = {{7, 12, 17, 22}, {5, 9, 14, 20}, {4, 11, 16, 23}, {6, 10, 15, 21}};
    uint32_t words[16], a = state[0], b = state[1], c = state[2], d = state[3];
    memcpy(words, block, sizeof(words));
    for (unsigned step = 0; step < STEPS; step++) {
        const uint32_t mixes[] = {(b & c) | (~b & d), (d & b) | (~d & c), b ^ c ^ d, c ^ (b | ~d)};
        const unsigned picks[] = {step, 5 * step + 1, 3 * step + 5, 7 * step};
        unsigned round = step / 16, shift = shifts[round][step % 4];
        uint32_t sum = a + mixes[round] + sines[step] + words[picks[round] % 16];
        a = d;
        d = c;
        c = b;
        b += sum << shift | sum >> (32 - shift);
    }
    state[0] += a;
    state[1] += b;
    state[2] += c;
    state[3] += d;
}

struct md5 md5_of(const void *bytes, size_t size)
{
    uint32_t state[4] = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476}, sines[STEPS];
    for (unsigned step = 0; step < STEPS; step++)
        sines[step] = (uint32_t)(fabs(sin(step + 1)) * 0x1p32);
    const uint8_t *at = bytes;
    size_t left = size;
    for (; left >= BLOCK_SIZE; left -= BLOCK_SIZE, at += BLOCK_SIZE)
        mix_block(state, sines, at);
    uint8_t tail[2 * BLOCK_SIZE] = {0};
    uint64_t bits = size * 8;
    size_t tail_size = left + sizeof(bits) < BLOCK_SIZE ? BLOCK_SIZE : sizeof(tail);
    memcpy(tail, at, left);
    tail[left] = 0x80;
    memcpy(tail + tail_size - sizeof(bits), &bits, sizeof(bits));
    for (size_t done = 0; done < tail_size; done += BLOCK_SIZE)
        mix_block(state, sines, tail + done);
    return (struct md5){(uint64_t)state[1] << 32 | state[0], (uint64_t)state[3] << 32 | state[2]};
}
