#include "daemon/pipeline/runtime_names.h"

#include "common/hash.h"
#include "daemon/capture/records.h"
#include "daemon/capture/sampler_runtimes.h"
#include "daemon/runtimes/runtime.h"

/* Samples on their way may need the generation before, so there are two. */
#define GENERATION_AGE_MAX MINUTE

enum {
    HIDDEN = UINT32_MAX,
    LOCATIONS_MAX = 1 << 17
};

struct notes {
    struct buffer records;
    struct id_map place_of_code; /* in words, plus 1 */
};

struct runtime_names {
    struct sampler *sampler;
    struct store_writer *store;
    struct generated_modules *modules;
    u32 generation;
    int64_t began; /* with its first note */
    struct notes notes[2];
    struct id_map location_of_frame;
    struct runtime_function functions[CHAIN_MAX];
};

struct runtime_names *runtime_names_new(struct sampler *sampler, struct store_writer *store,
                                        struct generated_modules *modules)
{
    struct runtime_names *names = xcalloc(1, sizeof(*names));
    *names = (struct runtime_names){sampler, store, modules, .generation = sampler_start_code_generation(sampler)};
    return names;
}

static void empty(struct notes *notes)
{
    vector_free(&notes->records);
    id_map_free(&notes->place_of_code);
}

void runtime_names_forget_ids(struct runtime_names *names)
{
    id_map_free(&names->location_of_frame);
}

void runtime_names_free(struct runtime_names *names)
{
    empty(&names->notes[0]);
    empty(&names->notes[1]);
    runtime_names_forget_ids(names);
    for (size_t i = 0; i < CHAIN_MAX; i++)
        runtime_function_cleanup(&names->functions[i]);
    free(names);
}

void runtime_names_add(struct runtime_names *names, const struct code_record *record)
{
    struct notes *notes = &names->notes[record->generation % 2];
    uint32_t fresh = (uint32_t)(notes->records.count / sizeof(u64)) + 1;
    if (record->generation == names->generation && !notes->records.count)
        names->began = clock_now(CLOCK_MONOTONIC);
    if (id_map_intern(&notes->place_of_code, code_key(record->process, record->frame), fresh) == fresh)
        records_append(&notes->records, &record->record);
}

void runtime_names_sweep(struct runtime_names *names)
{
    size_t size = names->notes[names->generation % 2].records.count;
    int64_t now = clock_now(CLOCK_MONOTONIC);
    if (size < budget_share(SHARE_CODE_NOTES) / 2 && now - names->began < GENERATION_AGE_MAX)
        return;
    empty(&names->notes[(names->generation + 1) % 2]);
    runtime_names_forget_ids(names);
    names->began = now;
    if (size)
        names->generation = sampler_start_code_generation(names->sampler);
}

static const struct code_record *find_note(const struct runtime_names *names, u64 process, u64 frame)
{
    for (u32 age = 0; age < 2; age++) {
        const struct notes *notes = &names->notes[(names->generation + age) % 2];
        uint32_t place = id_map_get(&notes->place_of_code, code_key(process, frame));
        if (place)
            return (const void *)(notes->records.at + (place - 1) * sizeof(u64));
    }
    return NULL;
}

/* Sets the line too. False if there is no note. */
static bool describe(const struct runtime_names *names, u64 process, u64 frame, struct runtime_function *out,
                     uint32_t *line)
{
    const struct code_record *note = find_note(names, process, frame - frame_position(frame));
    runtime_function_clear(out);
    if (!note || !runtime_support(note->runtime))
        return false;
    struct code_parts code = code_parts_of(note);
    runtime_support(note->runtime)->describe(&code, out);
    *line = runtime_support(note->runtime)->find_line(&code, frame_position(frame));
    return true;
}

static uint64_t hash_frame(struct runtime_function *function, uint32_t line, uint64_t hash)
{
    hash = hash_string(buffer_text(function->instance.count ? &function->instance : &function->name), hash);
    return hash_string(buffer_text(&function->file), mix(hash, pair_key(function->first_line, line)));
}

/* The frames have their lines, and the functions are in the same order. */
static uint32_t store_chain(struct runtime_names *names, struct frame *frames, uint32_t count)
{
    uint64_t key = 0;
    for (uint32_t i = 0; i < count; i++)
        key = hash_frame(&names->functions[i], frames[i].line, key) | NO_OFFSET;
    uint32_t module = generated_module(names->modules, names->store, names->functions[0].origin,
                                       buffer_text(&names->functions[0].module));
    uint32_t id = store_find_location(names->store, module, key);
    if (id)
        return id;
    for (uint32_t i = 0; i < count; i++) {
        struct runtime_function *function = &names->functions[i];
        frames[i].file = store_add_file(names->store, buffer_text(&function->file));
        frames[i].function = store_add_function(
            names->store, &(struct function){buffer_text(&function->name), buffer_text(&function->instance), "",
                                             buffer_text(&function->namespace_name), module, frames[i].file,
                                             function->first_line, false});
    }
    names->modules->room--;
    return store_set_location(names->store, &(struct location){module, count, frames, key, false});
}

/* 0 if a note is missing. */
static uint32_t name_frame(struct runtime_names *names, u64 process, u64 frame)
{
    struct reader chain = reader_of(&frame, sizeof(frame));
    if (frame_origin(frame) == FRAME_CHAIN) {
        const struct code_record *note = find_note(names, process, frame);
        chain = note ? code_parts_of(note).at[0] : reader_of(NULL, 0);
    }
    struct frame frames[CHAIN_MAX];
    uint32_t count = (uint32_t)(reader_left(&chain) / sizeof(u64));
    if (!count || count > CHAIN_MAX)
        return 0;
    for (uint32_t i = count; i--;)
        if (!describe(names, process, read_u64(&chain), &names->functions[i], &frames[i].line))
            return 0;
    return names->functions[0].name.count ? store_chain(names, frames, count) : HIDDEN;
}

uint32_t runtime_location(struct runtime_names *names, u64 process, u64 frame)
{
    u64 key = code_key(process, frame);
    uint32_t id = id_map_get(&names->location_of_frame, key);
    if (!id && (id = name_frame(names, process, frame))) {
        if (names->location_of_frame.count >= LOCATIONS_MAX)
            id_map_clear(&names->location_of_frame);
        id_map_set(&names->location_of_frame, key, id);
    }
    if (!id)
        return store_add_placeholder(names->store, ORIGIN_INTERPRETED, UNKNOWN_MODULE, UNKNOWN_FUNCTION);
    return id == HIDDEN ? 0 : id;
}
