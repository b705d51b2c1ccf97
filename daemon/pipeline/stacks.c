#include "daemon/pipeline/stacks.h"

#include "common/budget.h"
#include "common/hash.h"
#include "daemon/capture/records.h"
#include "daemon/helpers/calls/footprint.h"
#include "daemon/kinds/sources.h"
#include "daemon/pipeline/kernel_names.h"
#include "daemon/pipeline/native_names.h"
#include "daemon/pipeline/runtime_names.h"
#include "daemon/pipeline/source_frames.h"
#include "daemon/runtimes/jit_names.h"

enum {
    CROWDED_DEPTH = OWN_FRAMES_MAX + 1, /* of the stacks of an owner that has filled its epoch's table */
};

#define NEW_MODULE UINT32_MAX

struct epoch_stacks {
    u32 epoch;
    struct id_map place_of_id;
    VECTOR(struct known_stack) stacks;
    VECTOR(uint32_t) locations;
    struct id_map locations_of_owner; /* how many, plus 1 */
};

/* A frame that waits for its name. */
struct blank {
    u64 frame;
    struct epoch_stacks *table;
    uint32_t place;
    uint32_t owner; /* in `owners` */
};

struct stacks {
    struct store_writer *store;
    struct native_names *native;
    struct kernel_names kernel;
    struct epoch_stacks epochs[2];
    struct id_map module_of_table;  /* in the batch at hand */
    const struct buffer *jit_names; /* likewise */
    VECTOR(struct blank) blanks;
    VECTOR(struct name_owner) owners; /* of the batch's stacks */
    struct generated_names generated;
    struct runtime_names *runtime;
};

struct stacks *stacks_new(struct sampler *sampler, struct store_writer *store)
{
    struct stacks *stacks = xcalloc(1, sizeof(*stacks));
    stacks->store = stacks->generated.store = store;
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
    id_map_free(&table->locations_of_owner);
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
    uint32_t id = module == NEW_MODULE ? 0
                  : module             ? store_find_location(stacks->store, module, frame_offset(frame))
                           : store_add_placeholder(stacks->store, ORIGIN_NATIVE, UNKNOWN_MODULE, UNKNOWN_FUNCTION);
    if (module && !id)
        vector_push(&stacks->blanks,
                    {frame, table, (uint32_t)table->locations.count, (uint32_t)stacks->owners.count - 1});
    vector_push(&table->locations, id);
}

static uint32_t add_jit_name(struct store_writer *store, void *frame, uint32_t module, uint64_t key)
{
    return store_source_frames(store, module, key, frame, 1);
}

static uint32_t jit_location(struct stacks *stacks, u64 frame)
{
    struct jit_name name = jit_name_of(stacks->jit_names, jit_frame_value(frame));
    return generated_location(&stacks->generated, &(struct generated_name){ORIGIN_JIT, JIT_MODULE, name.hash, false},
                              add_jit_name, &name.frame);
}

/* A run of frames whose names were refused becomes one. */
static void add_generated_frame(struct stacks *stacks, struct epoch_stacks *table, enum origin origin, uint32_t id)
{
    bool was_refused = !id, has_caller = table->locations.count > vector_last(&table->stacks)->first;
    if (was_refused)
        id = refused_location(stacks->store, origin);
    if (!was_refused || !has_caller || *vector_last(&table->locations) != id)
        vector_push(&table->locations, id);
}

static void add_runtime_frame(struct stacks *stacks, struct epoch_stacks *table, const struct sample_record *sample,
                              u64 frame)
{
    uint32_t id;
    if (runtime_location(stacks->runtime, process_key(&sample->task), frame, &id))
        add_generated_frame(stacks, table, ORIGIN_INTERPRETED, id);
}

static void add_frames(struct stacks *stacks, struct epoch_stacks *table, const struct sample_record *sample, u32 depth)
{
    const u64 *frames = sample_frames(sample);
    const struct source *source = sources[sample->kind];
    u32 first = source->count_own_frames ? source->count_own_frames(stacks->kernel.sampler, sample) : 0;
    for (u32 i = depth; i-- > first;) {
        if (frame_origin(frames[i]) == FRAME_NATIVE)
            add_native_frame(stacks, table, frames[i]);
        else if (frame_origin(frames[i]) == FRAME_JIT)
            add_generated_frame(stacks, table, ORIGIN_JIT, jit_location(stacks, frames[i]));
        else if (frames[i] == gap_frame())
            vector_push(&table->locations,
                        store_add_placeholder(stacks->store, ORIGIN_NATIVE, MISSING_FRAMES, MISSING_FRAMES));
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

/* True if the table is full, and the owner has over a quarter of it. */
static bool crowds_table(const struct epoch_stacks *table, const struct name_owner *owner)
{
    size_t room = budget_share(SHARE_EPOCH_STACKS) / sizeof(uint32_t);
    return table->locations.count > room && id_map_get(&table->locations_of_owner, owner->key) > room / 4;
}

static void add_stack(struct stacks *stacks, const struct sample_record *sample, struct threads_of_epoch threads[2],
                      struct this_boot *boot)
{
    struct epoch_stacks *table = &stacks->epochs[sample->epoch % 2];
    uint32_t fresh = (uint32_t)table->stacks.count + 1, first = (uint32_t)table->locations.count;
    if (id_map_intern(&table->place_of_id, sample->stack_id, fresh) != fresh)
        return;
    vector_push(&table->stacks, {.first = first});
    struct name_owner *owner = &stacks->generated.owner;
    *owner = name_owner_of(threads_find(&threads[sample->epoch % 2], stacks->store, boot, &sample->task).group,
                           sample->task.program);
    if (!stacks->owners.count || vector_last(&stacks->owners)->key != owner->key)
        vector_push(&stacks->owners, *owner);
    bool is_cut = sample->depth > CROWDED_DEPTH && crowds_table(table, owner);
    if (sample->end != STACK_WHOLE || !sample->depth || is_cut) {
        const char *marker = sample->end == STACK_TRUNCATED || is_cut ? MARKER_TRUNCATED : MARKER_INCOMPLETE;
        vector_push(&table->locations, store_add_placeholder(stacks->store, ORIGIN_MARKER, "", marker));
    }
    add_frames(stacks, table, sample, is_cut ? CROWDED_DEPTH : sample->depth);
    uint32_t depth = vector_last(&table->stacks)->depth = (uint32_t)table->locations.count - first;
    id_map_set(&table->locations_of_owner, owner->key,
               id_map_intern(&table->locations_of_owner, owner->key, 1) + depth);
}

static int compare_blanks(const void *left, const void *right)
{
    return COMPARE(((const struct blank *)left)->frame, ((const struct blank *)right)->frame);
}

/* Offsets of one binary that are about to be named. */
struct admitted {
    const struct binary_loan *binary;
    uint32_t module; /* 0 until it has a row */
    struct offsets offsets;
    VECTOR(uint32_t) owners; /* of the new ones, which come first */
};

static void admitted_cleanup(struct admitted *admitted)
{
    vector_free(&admitted->offsets);
    vector_free(&admitted->owners);
}

static void name_admitted(struct stacks *stacks, struct admitted *admitted)
{
    if (!admitted->offsets.count)
        return;
    int64_t before = store_name_bytes(stacks->store);
    struct module module = native_module(admitted->binary);
    admitted->module = store_add_module(stacks->store, &module);
    store_add_build_time(stacks->store, admitted->module, admitted->binary->file.modified);
    if (admitted->module)
        native_names_add(stacks->native, admitted->binary, admitted->module, admitted->offsets.at,
                         admitted->offsets.count);
    int64_t bytes = store_name_bytes(stacks->store) - before;
    vector_each (owner, &admitted->owners)
        store_charge_names(stacks->store, &stacks->owners.at[*owner], bytes / (int64_t)admitted->owners.count);
    admitted->offsets.count = admitted->owners.count = 0;
}

static void fill_blanks_of(struct stacks *stacks, const struct binary_loan *binary)
{
    uint32_t stored = id_map_get(&stacks->module_of_table, binary->table);
    scoped(admitted) struct admitted admitted = {binary, .module = stored == NEW_MODULE ? 0 : stored};
    u64 last_admitted = 0;
    vector_each (blank, &stacks->blanks) {
        if (frame_owner(blank->frame) != binary->table || blank->frame == last_admitted ||
            !store_admits_name(stacks->store, &stacks->owners.at[blank->owner],
                               binary->facts.content_hash + frame_offset(blank->frame)))
            continue;
        last_admitted = blank->frame;
        vector_push(&admitted.offsets, frame_offset(blank->frame));
        vector_push(&admitted.owners, blank->owner);
        if (admitted.offsets.count == store_names_at_once(stacks->store))
            name_admitted(stacks, &admitted);
    }
    if (stored != NEW_MODULE && binary->file.fd >= 0)
        store_list_provisional(stacks->store, stored, &admitted.offsets);
    name_admitted(stacks, &admitted);
    vector_each (blank, &stacks->blanks) {
        if (frame_owner(blank->frame) != binary->table)
            continue;
        uint32_t id =
            admitted.module ? store_find_location(stacks->store, admitted.module, frame_offset(blank->frame)) : 0;
        blank->table->locations.at[blank->place] = id ? id : refused_location(stacks->store, ORIGIN_NATIVE);
    }
}

void stacks_learn(struct stacks *stacks, const struct batch *batch, struct threads_of_epoch threads[2],
                  struct this_boot *boot)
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
        struct module wanted = native_module(binary);
        uint32_t module = store_find_module(stacks->store, &wanted);
        store_add_build_time(stacks->store, module, binary->file.modified);
        id_map_set(&stacks->module_of_table, binary->table, module ? module : NEW_MODULE);
    }
    for (const struct record *record = NULL; (record = record_after(&batch->records, record));)
        if (record->type == RECORD_CODE)
            runtime_names_add(stacks->runtime, (const struct code_record *)record);
        else if (record->type == RECORD_SAMPLE && ((const struct sample_record *)record)->has_stack)
            add_stack(stacks, (const struct sample_record *)record, threads, boot);
    vector_sort(&stacks->blanks, compare_blanks);
    vector_each (binary, &batch->binaries)
        fill_blanks_of(stacks, binary);
    vector_free(&stacks->blanks);
    vector_free(&stacks->owners);
}

bool stacks_have_filled_indexes(struct stacks *stacks)
{
    size_t added = stacks->generated.added, room = generated_module_room();
    if (added < room && (added < room / 8 || !footprint_is_near_cap()))
        return false;
    stacks->generated.added = 0;
    return true;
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
