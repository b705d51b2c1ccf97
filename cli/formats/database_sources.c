#include "cli/formats/database_sources.h"

#include <sys/param.h>

#include "common/clock.h"

void source_search_cleanup(struct source_search *search)
{
    id_table_cleanup(&search->use_of_location);
    vector_free(&search->uses);
}

/* An interpreter keeps running what it read at its start. Only this boot's starts can be turned into dates. */
static struct error *find_start(struct source_search *search, uint32_t thread, int64_t *out)
{
    struct owner owner;
    TRY(store_owner(search->store, thread, &owner));
    bool is_known = owner.process.started > 0 && !strcmp(owner.process.boot_id, search->boot_id);
    int64_t boot_time = clock_now(CLOCK_REALTIME) - clock_now(CLOCK_BOOTTIME);
    if (!is_known || __builtin_add_overflow(boot_time, owner.process.started, out))
        *out = INT64_MAX;
    return NULL;
}

static void keep_earliest(struct first_use *first, struct first_use other)
{
    first->process_start = MIN(first->process_start, other.process_start);
    first->sample = MIN(first->sample, other.sample);
}

static void note_use(struct source_search *search, uint32_t location, struct first_use first)
{
    uint32_t *position = id_table_slot(&search->use_of_location, location);
    if (!*position) {
        vector_push(&search->uses, {location, first});
        *position = (uint32_t)search->uses.count;
    }
    keep_earliest(&search->uses.at[*position - 1].first, first);
}

struct error *source_search_add(struct source_search *search, const struct block *block, int64_t slot)
{
    if (!*search->boot_id)
        TRY(boot_id_read(search->boot_id));
    scoped(memory) struct first_use *first = xcalloc(block->nodes.count, sizeof(*first));
    for (size_t node = 0; node < block->nodes.count; node++)
        first[node] = (struct first_use){INT64_MAX, INT64_MAX};
    int64_t start = INT64_MAX;
    vector_each (sample, &block->samples) {
        if (sample == block->samples.at || sample[-1].thread != sample->thread)
            TRY(find_start(search, labelled_owners_thread(&block->labels, sample->thread), &start));
        keep_earliest(&first[sample->stack], (struct first_use){start, sample->time + slot});
    }
    for (uint32_t node = (uint32_t)block->nodes.count; node--;) {
        uint32_t parent = block->nodes.at[node].parent;
        if (parent != NO_NODE)
            keep_earliest(&first[parent], first[node]);
        struct place place = block_place(block, node);
        if (first[node].sample != INT64_MAX && !place.frames)
            note_use(search, place.location, first[node]);
    }
    return NULL;
}

static struct error *add_source(struct store_reader *store, uint32_t module_id, uint32_t file, struct profile *profile)
{
    struct module module;
    struct sampled_source source = {.first_sample = INT64_MAX};
    TRY(store_module(store, module_id, &module));
    TRY(store_file(store, file, &source.path));
    TRY(store_source_md5(store, module_id, file, &source.md5));
    TRY(store_build_time(store, module_id, &source.written_by));
    source.module = string_pool_keep(&profile->strings, module.name);
    source.path = string_pool_keep(&profile->strings, source.path);
    /* Reproducible builds date their files to 1970 or 1980. */
    source.is_built = source.written_by >= EARLIEST_DATE;
    source.written_by = source.is_built ? source.written_by : INT64_MAX;
    vector_push(&profile->sources, source);
    return NULL;
}

struct error *source_search_finish(struct source_search *search, struct profile *profile)
{
    scoped(id_map) struct id_map positions = {0};
    vector_each (use, &search->uses) {
        struct location location;
        TRY(store_location(search->store, use->location, &location));
        for (const struct frame *frame = location.frames; frame < location.frames + location.frame_count; frame++) {
            if (!frame->file)
                continue;
            uint32_t position =
                id_map_intern(&positions, pair_key(location.module, frame->file), (uint32_t)profile->sources.count + 1);
            if (position > profile->sources.count)
                TRY(add_source(search->store, location.module, frame->file, profile));
            struct sampled_source *source = &profile->sources.at[position - 1];
            source->first_sample = MIN(source->first_sample, use->first.sample);
            if (!source->is_built)
                source->written_by = MIN(source->written_by, MIN(use->first.process_start, use->first.sample));
        }
    }
    return NULL;
}
