#include "tests/unit/unit.h"

#include "schema/read/store_reader.h"
#include "schema/write/store_writer.h"

#define SLOT (1700000000 * SECOND)

static char folder[] = "/tmp/fprof-store-XXXXXX", *path;

static int make_folder(void **state __attribute__((unused)))
{
    path = xasprintf("%s/test.db", mkdtemp(folder));
    return 0;
}

static int remove_database(void **state __attribute__((unused)))
{
    return unlink(path);
}

static int remove_folder(void **state __attribute__((unused)))
{
    free(path);
    return rmdir(folder);
}

static void fill_randomly(struct block_builder *builder, uint64_t *seed)
{
    for (uint64_t stacks = 1 + random_next(seed) % 60; stacks--;) {
        uint32_t locations[8], depth = 1 + random_next(seed) % 8;
        for (uint32_t i = 0; i < depth; i++)
            locations[i] = 255 + random_next(seed) % 3;
        uint32_t stack = block_add_stack(builder, locations, depth);
        for (uint64_t repeats = random_next(seed) % 4; repeats--;)
            vector_push(&builder->samples, {SLOT + (int64_t)(random_next(seed) % 100000) * BLOCK_TIME_UNIT,
                                            (int64_t)(random_next(seed) % 9999), 1 + random_next(seed) % 5, stack, 1});
    }
}

TEST(a_block_gives_back_every_sample_and_stack)
{
    scoped(block) struct block block = {0};
    for (uint64_t round = 0, seed = 1; round < 300; round++) {
        scoped(block_builder) struct block_builder builder = {0};
        scoped(vector) struct buffer packed = {0};
        fill_randomly(&builder, &seed);
        block_pack(&builder, SLOT, &packed);
        assert_true(block_open(reader_of(packed.at, packed.count), &block) && block_unpack(&block, SLOT));
        assert_int_equal(block.samples.count, builder.samples.count);
        for (size_t i = 0; i < block.samples.count; i++) {
            const struct sample *given = &builder.samples.at[i], *got = &block.samples.at[i];
            assert_true(got->time == given->time && got->weight == given->weight && got->thread == given->thread);
            struct block_stack stack = builder.stacks.at[given->stack];
            uint32_t node = got->stack;
            for (; stack.depth--; node = block.nodes.at[node].parent)
                assert_int_equal(block.nodes.at[node].location, builder.locations.at[stack.first + stack.depth]);
            assert_int_equal(node, NO_NODE);
        }
    }
}

TEST(a_cut_block_is_an_error)
{
    scoped(block_builder) struct block_builder builder = {0};
    scoped(vector) struct buffer packed = {0};
    scoped(block) struct block block = {0};
    fill_randomly(&builder, &(uint64_t){7});
    block_pack(&builder, SLOT, &packed);
    for (size_t size = 0; size < packed.count; size++)
        assert_false(block_open(reader_of(packed.at, size), &block) && block_unpack(&block, SLOT));
}

static uint32_t add_location(struct store_writer *store, uint64_t offset, const char *name)
{
    uint32_t module = store_add_module(store, &(struct module){ORIGIN_NATIVE, "a.so", "/a.so", "", 1, ""});
    struct frame frame = {store_add_function(store, &(struct function){name, "", "", "", .module = module}),
                          store_add_file(store, "a.c"), (uint32_t)offset};
    return store_set_location(store, &(struct location){module, 1, &frame, offset, false});
}

static void assert_location(struct store_reader *store, uint32_t id, uint64_t offset, const char *name)
{
    struct location location;
    struct function function;
    assert_ok(store_location(store, id, &location));
    assert_ok(store_function(store, location.frames[0].function, &function));
    assert_true(location.offset == offset && location.frames[0].line == offset);
    assert_string_equal(function.name, name);
}

TEST(locations_keep_their_ids_across_runs_and_renaming)
{
    uint32_t ids[700];
    for (uint64_t run = 1; run <= 2; run++) {
        scoped(store_writer) struct store_writer *writer = NULL;
        assert_ok(store_writer_open(path, &writer));
        for (uint64_t offset = 0; offset < 350 * run; offset++) {
            uint32_t id = add_location(writer, offset, run == 2 && offset % 2 ? "new" : "old");
            if (run == 2 && offset < 350)
                assert_int_equal(id, ids[offset]);
            ids[offset] = id;
        }
        assert_ok(store_commit(writer));
    }
    scoped(store_reader) struct store_reader *reader = NULL;
    assert_ok(store_reader_open(path, &reader));
    for (uint64_t offset = 0; offset < COUNT_OF(ids); offset++)
        assert_location(reader, ids[offset], offset, offset % 2 ? "new" : "old");
    struct store_usage usage;
    assert_ok(store_usage(reader, &usage));
    assert_true(usage.locations == COUNT_OF(ids) && usage.functions == 2 && usage.name_bytes > 0);
}

static struct error *count_samples(void *count, const struct block *block)
{
    *(size_t *)count += block->samples.count;
    return NULL;
}

TEST(a_scan_selects_by_time_and_pid)
{
    scoped(store_writer) struct store_writer *writer = NULL;
    assert_ok(store_writer_open(path, &writer));
    scoped(block_builder) struct block_builder builder = {0};
    uint32_t location = add_location(writer, 1, "f"), stack = block_add_stack(&builder, &location, 1);
    int64_t block = 0;
    for (uint32_t i = 0; i < 10; i++) {
        uint32_t process = store_add_process(writer, &(struct process){"host", "boot", .pid = 100 + i % 2});
        uint32_t thread = store_add_thread(writer, &(struct thread){process, 1, "t", "p", {0}});
        vector_push(&builder.samples, {SLOT + i * SECOND, 1, thread, stack, 1});
        block = store_put_block(writer, &(struct block_key){sample_kinds, SLOT, "p", 0}, &builder, block);
    }
    assert_ok(store_commit(writer));

    scoped(store_reader) struct store_reader *reader = NULL;
    assert_ok(store_reader_open(path, &reader));
    const struct {
        struct window window;
        uint32_t pid;
        size_t expected;
    } cases[] = {{ALL_TIME, 0, 10}, {ALL_TIME, 101, 5}, {ALL_TIME, 7, 0}, {{SLOT + SECOND, SLOT + 4 * SECOND}, 101, 2}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        size_t count = 0;
        assert_ok(store_scan(
            reader, &(struct store_query){{{KIND_CPU}}, cases[i].window, cases[i].pid, .visit = count_samples, &count},
            &(struct scan_result){0}));
        assert_int_equal(count, cases[i].expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_block_gives_back_every_sample_and_stack),
        cmocka_unit_test(a_cut_block_is_an_error),
        cmocka_unit_test_teardown(locations_keep_their_ids_across_runs_and_renaming, remove_database),
        cmocka_unit_test_teardown(a_scan_selects_by_time_and_pid, remove_database),
    };
    return cmocka_run_group_tests(tests, make_folder, remove_folder);
}
