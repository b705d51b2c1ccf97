#include "daemon/binary/jit/jit_indexes.h"

#include <sys/param.h>

#include "common/clock.h"
#include "daemon/binary/jit/perf_map.h"

#define NO_TIME INT64_MIN

static const struct code_format *const formats[JIT_FORMATS] = {&perf_map_format, &jitdump_format};

static void drop(struct jit_indexes *indexes, struct jit_index **place)
{
    code_map_cleanup(&(*place)->dump.map);
    free(*place);
    vector_remove(&indexes->all, place);
}

void jit_indexes_keep(struct jit_indexes *indexes, const struct id_map *known, const struct id_map *busy)
{
    for (size_t i = indexes->all.count; i--;) {
        struct jit_index *index = indexes->all.at[i];
        index->is_busy = id_map_get(busy, index->file.process);
        if (!id_map_get(known, index->file.process))
            drop(indexes, &indexes->all.at[i]);
    }
}

static struct jit_index *find_or_add(struct jit_indexes *indexes, const struct jit_file *file)
{
    vector_each (index, &indexes->all)
        if ((*index)->file.process == file->process && (*index)->file.format == file->format)
            return *index;
    vector_push(&indexes->all, xcalloc(1, sizeof(struct jit_index)));
    return *vector_last(&indexes->all);
}

static size_t room_for(const struct jit_indexes *indexes, const struct jit_index *wanting)
{
    size_t used = indexes->all.count * sizeof(struct jit_index);
    vector_each (index, &indexes->all)
        used += *index == wanting ? 0 : code_map_memory(&(*index)->dump.map);
    return indexes->memory_max - MIN(used, indexes->memory_max);
}

/* An idle process's index goes first, because it can be read again when the process next runs. */
static void make_room(struct jit_indexes *indexes, struct jit_index *wanting)
{
    struct jit_index **idlest = NULL;
    struct code_map *largest = &wanting->dump.map;
    vector_each (index, &indexes->all) {
        if (!(*index)->is_busy && (!idlest || (*index)->last_use < (*idlest)->last_use))
            idlest = index;
        if (code_map_memory(&(*index)->dump.map) > code_map_memory(largest))
            largest = &(*index)->dump.map;
    }
    if (idlest)
        drop(indexes, idlest);
    else
        code_map_forget_older_half(largest);
}

struct jit_index *jit_indexes_refresh(struct jit_indexes *indexes, const struct jit_file *file, int fd)
{
    struct jit_index *index = find_or_add(indexes, file);
    index->file = *file;
    index->is_busy = true;
    index->last_use = ++indexes->uses;
    index->moment_time = NO_TIME;
    while (!code_map_refresh(&index->dump.map, formats[file->format], fd, room_for(indexes, index)))
        make_room(indexes, index);
    return index;
}

bool jit_index_name(struct jit_index *index, int fd, const struct jit_address *code, struct buffer *name)
{
    if (index->file.format == PERF_MAP)
        return perf_map_name(&index->dump.map, fd, code->address, code->least_size, code->most_size, name);
    if (code->time != index->moment_time) {
        int64_t now = clock_now(CLOCK_MONOTONIC) + index->file.clock_offset;
        index->moment = jitdump_moment(&index->dump, fd, code->time, index->file.process_start, now);
        index->moment_time = code->time;
    }
    return jitdump_name(&index->dump, fd, code->address, index->moment, name);
}

bool jit_index_is_partial(const struct jit_index *index)
{
    return index->dump.map.forgotten || !code_map_may_read_on(&index->dump.map, formats[index->file.format]);
}
