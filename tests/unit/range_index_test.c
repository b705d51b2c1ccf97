#include "tests/unit/unit.h"

#include "daemon/binary/symbols/range_index.h"

enum {
    SPACE = 600,
    RANGES = 200,
};

/* The one that starts last, then the shortest, then the last added. */
static const struct range *find_slowly(const struct range *ranges, size_t count, uint64_t address)
{
    const struct range *best = NULL;
    for (const struct range *range = ranges; range < ranges + count; range++)
        if (range->start <= address && address < range->end &&
            (!best || range->start > best->start || (range->start == best->start && range->end <= best->end)))
            best = range;
    return best;
}

TEST(finds_what_a_linear_search_finds)
{
    uint64_t seed = 1;
    for (size_t count = 0; count <= RANGES; count++) {
        uint64_t base = count % 2 ? 1 : (UINT64_C(1) << 32) - SPACE / 2;
        struct range ranges[RANGES];
        scoped(vector) struct range_index index = {0};
        for (uint32_t i = 0; i < count; i++) {
            uint64_t start = base + random_next(&seed) % SPACE;
            ranges[i] = (struct range){start, start + random_next(&seed) % (i % 8 ? 6 : 90), i};
            range_index_add(&index, start, ranges[i].end, i);
        }
        range_index_seal(&index, NULL, NULL);
        for (uint64_t address = base - 1; address < base + SPACE + 100; address++) {
            const struct range *expected = find_slowly(ranges, count, address);
            struct range found;
            assert_int_equal(range_index_find(&index, address, &found), expected != NULL);
            if (expected)
                assert_int_equal(found.value, expected->value);
        }
    }
}

TEST(leaves_out_discarded_code)
{
    scoped(vector) struct range_index index = {0};
    range_index_add(&index, 0, 0x2000, 1);
    range_index_add(&index, UINT64_MAX - 1, 0x2000, 2);
    range_index_add(&index, 0x1000, 0x1010, 3);
    range_index_seal(&index, NULL, NULL);
    struct range found;
    assert_false(range_index_find(&index, 0x1800, &found));
    assert_int_equal(found.value, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_what_a_linear_search_finds),
        cmocka_unit_test(leaves_out_discarded_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
