#include "daemon/pipeline/stacks.h"

#include "common/hash.h"
#include "daemon/capture/records.h"
#include "daemon/kinds/sources.h"
#include "daemon/pipeline/kernel_names.h"
#include "daemon/pipeline/native_names.h"
#include "daemon/pipeline/runtime_names.h"
#include "daemon/pipeline/source_frames.h"
#include "daemon/runtimes/jit_names.h"

struct epoch_stacks {
    u32 epoch;
    struct id_map place_of_id;
    VECTOR(struct known_stack) stacks;
    VECTOR(uint32_t) locations;
};

/* A frame that waits for its name. */
struct blank {
    u64 frame;
    struct epoch_stacks *table;
    uint32_t place;
};

struct stacks {
    struct store_writer *store;
    struct native_names *native;
    struct kernel_names kernel;
    struct epoch_stacks epochs[2];
    struct id_map module_of_table;  /* in the batch at hand */
    const struct buffer *jit_names; /* likewise */
    VECTOR(struct blank) blanks;
    struct generated_modules generated;
    struct runtime_names *runtime;
};

struct stacks *stacks_new(struct sampler *sampler, struct store_writer *store)
{
    struct stacks *stacks = xcalloc(1, sizeof(*stacks));
    stacks->store = store;
    stacks->native = native_names_new(store);
    stacks->runtime = runtime_names_new(sampler, store, &stacks->generated);
    kernel_names_start(&stacks->kernel, sampler, store);
    return stacks;
}

static void empty(struct epoch_stacks *table)
{
    id_map_free(&table->place_of_id);
    vector_free(&table->stacks);
    vector_free(&table->locations);
}

void stacks_forget(struct stacks *stacks)
{
    empty(&stacks->epochs[0]);
    empty(&stacks->epochs[1]);
    stacks_forget_locations(stacks);
}

void stacks_forget_locations(struct stacks *stacks)
{
    kernel_names_forget(&stacks->kernel);
    runtime_names_forget_ids(stacks->runtime);
}

void stacks_free(struct stacks *stacks)
{
    stacks_forget(stacks);
    native_names_free(stacks->native);
    runtime_names_free(stacks->runtime);
    id_map_free(&stacks->module_of_table);
    free(stacks);
}

void stacks_sweep(struct stacks *stacks)
{
    native_names_sweep(stacks->native);
}

void stacks_seek_debug_files_again(struct stacks *stacks)
{
    native_names_restart(stacks->native);
}

static void add_native_frame(struct stacks *stacks, struct epoch_stacks *table, u64 frame)
{
    uint32_t module = id_map_get(&stacks->module_of_table, frame_owner(frame));
    uint32_t id = module ? store_find_location(stacks->store, module, frame_offset(frame))
                         : store_add_placeholder(stacks->store, ORIGIN_NATIVE, UNKNOWN_MODULE, UNKNOWN_FUNCTION);
    if (module && !id)
        vector_push(&stacks->blanks, {frame, table, (uint32_t)table->locations.count});
    vector_push(&table->locations, id);
}

static uint32_t jit_location(struct stacks *stacks, u64 frame)
{
    struct jit_name name = jit_name_of(stacks->jit_names, jit_frame_value(frame));
    uint32_t module = generated_module(&stacks->generated, stacks->store, ORIGIN_JIT, JIT_MODULE),
             id = store_find_location(stacks->store, module, name.hash);
    if (id)
        return id;
    stacks->generated.room--;
    return store_source_frames(stacks->store, module, name.hash, &name.frame, 1);
}

static void add_runtime_frame(struct stacks *stacks, struct epoch_stacks *table, const struct sample_record *sample,
                              u64 frame)
{
    uint32_t id = runtime_location(stacks->runtime, process_key(&sample->task), frame);
    if (id)
        vector_push(&table->locations, id);
}

static void add_frames(struct stacks *stacks, struct epoch_stacks *table, const struct sample_record *sample)
{
    const u64 *frames = sample_frames(sample);
    const struct source *source = sources[sample->kind];
    u32 first = source->count_own_frames ? source->count_own_frames(stacks->kernel.sampler, sample) : 0;
    for (u32 i = sample->depth; i-- > first;) {
        if (frame_origin(frames[i]) == FRAME_NATIVE)
            add_native_frame(stacks, table, frames[i]);
        else if (frame_origin(frames[i]) == FRAME_JIT)
            vector_push(&table->locations, jit_location(stacks, frames[i]));
        else if (is_runtime_frame(frames[i]))
            add_runtime_frame(stacks, table, sample, frames[i]);
        else if (!stacks->kernel.are_hidden || i == first)
            vector_push(&table->locations,
                        kernel_location(&stacks->kernel, frames[i], i > 0 || !source->interrupts_code));
    }
    if (source->leaf_frame) {
        struct placeholder_frame leaf = source->leaf_frame(sample);
        vector_push(&table->locations, store_add_placeholder(stacks->store, ORIGIN_KERNEL, leaf.module, leaf.name));
    }
}

static void add_stack(struct stacks *stacks, const struct sample_record *sample)
{
    struct epoch_stacks *table = &stacks->epochs[sample->epoch % 2];
    uint32_t fresh = (uint32_t)table->stacks.count + 1, first = (uint32_t)table->locations.count;
    if (id_map_intern(&table->place_of_id, sample->stack_id, fresh) != fresh)
        return;
    if (sample->end != STACK_WHOLE || !sample->depth) {
        const char *marker = sample->end == STACK_TRUNCATED ? MARKER_TRUNCATED : MARKER_INCOMPLETE;
        vector_push(&table->locations, store_add_placeholder(stacks->store, ORIGIN_MARKER, "", marker));
    }
    add_frames(stacks, table, sample);
    vector_push(&table->stacks, {.first = first, .depth = (uint32_t)table->locations.count - first});
}

static int compare_blanks(const void *left, const void *right)
{
    return COMPARE(((const struct blank *)left)->frame, ((const struct blank *)right)->frame);
}

static void fill_blanks_of(struct stacks *stacks, const struct binary_loan *binary)
{
    uint32_t module = id_map_get(&stacks->module_of_table, binary->table);
    scoped(vector) struct offsets offsets = {0};
    vector_each (blank, &stacks->blanks) {
        uint64_t offset = frame_offset(blank->frame);
        if (frame_owner(blank->frame) == binary->table && (!offsets.count || *vector_last(&offsets) != offset))
            vector_push(&offsets, offset);
    }
    if (module && binary->file.fd >= 0)
        store_list_provisional(stacks->store, module, &offsets);
    if (!offsets.count)
        return;
    native_names_add(stacks->native, binary, module, offsets.at, offsets.count);
    vector_each (blank, &stacks->blanks)
        if (frame_owner(blank->frame) == binary->table)
            blank->table->locations.at[blank->place] =
                store_find_location(stacks->store, module, frame_offset(blank->frame));
}

void stacks_learn(struct stacks *stacks, const struct batch *batch)
{
    struct epoch_stacks *current = &stacks->epochs[batch->epoch % 2];
    if (current->epoch != batch->epoch)
        empty(current);
    current->epoch = batch->epoch;
    runtime_names_sweep(stacks->runtime);
    if (!batch->records.count)
        return;
    stacks->jit_names = &batch->jit_names;
    kernel_names_refresh(&stacks->kernel);
    id_map_clear(&stacks->module_of_table);
    vector_each (binary, &batch->binaries) {
        uint32_t module = native_module(stacks->store, binary);
        if (module)
            id_map_set(&stacks->module_of_table, binary->table, module);
    }
    for (const struct record *record = NULL; (record = record_after(&batch->records, record));)
        if (record->type == RECORD_CODE)
            runtime_names_add(stacks->runtime, (const struct code_record *)record);
        else if (record->type == RECORD_SAMPLE && ((const struct sample_record *)record)->has_stack)
            add_stack(stacks, (const struct sample_record *)record);
    vector_sort(&stacks->blanks, compare_blanks);
    vector_each (binary, &batch->binaries)
        fill_blanks_of(stacks, binary);
    vector_free(&stacks->blanks);
}

struct known_stack *stacks_find(struct stacks *stacks, const struct sample_record *sample, const uint32_t **locations)
{
    struct epoch_stacks *table = &stacks->epochs[sample->epoch % 2];
    uint32_t place = id_map_get(&table->place_of_id, sample->stack_id);
    if (!place)
        return NULL;
    *locations = table->locations.at + table->stacks.at[place - 1].first;
    return &table->stacks.at[place - 1];
}
