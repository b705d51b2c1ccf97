/*
 * The process runs on, so a task may change while it is read. Each is therefore read twice, from separate copies of its
 * pages, and its stack counts only if the two agree. Neighbours share pages, so that is done for a batch at a time.
 */
#include "daemon/helpers/tasks/task_list.h"

#include <sys/param.h>

#include "common/hash.h"
#include "schema/model/frames.h"

enum {
    BATCH = 32,
    ATTEMPTS = 4,
    LIST_SIZE_MAX = 64 << 20,
};

#define UNLISTED UINT32_MAX

struct task_list {
    const struct task_source *source;
    struct id_map stack_of_hash; /* plus 1 */
    struct buffer stacks, tasks;
    size_t stack_count, task_count;
    struct task task;
};

void task_frames_add(struct task_frames *frames, const char *function, const char *file, u32 line, bool is_inlined)
{
    buffer_string(&frames->bytes, function);
    buffer_string(&frames->bytes, basename(file));
    buffer_uleb(&frames->bytes, line);
    buffer_uleb(&frames->bytes, is_inlined);
    frames->count++;
}

static void task_frames_cleanup(struct task_frames *frames)
{
    vector_free(&frames->bytes);
}

static void put_counted(struct buffer *out, size_t count, const struct buffer *bytes)
{
    buffer_uleb(out, count);
    buffer_append(out, bytes->at, bytes->count);
}

static u32 add_stack(struct task_list *list)
{
    const struct task *task = &list->task;
    scoped(task_frames) struct task_frames frames = {0}, creator = {0};
    if (!list->source->name_frames(list->source->context, task, &frames, &creator))
        return UNLISTED;
    if (task->end == STACK_INCOMPLETE || task->end == STACK_TRUNCATED)
        task_frames_add(&frames, task->end == STACK_TRUNCATED ? MARKER_TRUNCATED : MARKER_INCOMPLETE, "", 0, false);
    buffer_string(&list->stacks, task->state);
    buffer_string(&list->stacks, task->awaited_type);
    put_counted(&list->stacks, frames.count, &frames.bytes);
    put_counted(&list->stacks, creator.count, &creator.bytes);
    return (u32)++list->stack_count;
}

/* From that offset to the last frame. Never 0. */
static u64 hash_task(const struct task *task, size_t from)
{
    return hash_bytes((const u8 *)task + from, offsetof(struct task, frames) + task->depth * sizeof(u64) - from, 0) | 1;
}

static void add_task(struct task_list *list)
{
    const struct task *task = &list->task;
    u64 hash = hash_task(task, offsetof(struct task, state));
    if (!id_map_get(&list->stack_of_hash, hash))
        id_map_set(&list->stack_of_hash, hash, add_stack(list));
    u32 stack = id_map_get(&list->stack_of_hash, hash);
    if (stack == UNLISTED)
        return;
    buffer_uleb(&list->tasks, stack - 1);
    buffer_uleb(&list->tasks, task->id);
    buffer_string(&list->tasks, task->name);
    buffer_uleb(&list->tasks, task->awaited);
    buffer_uleb(&list->tasks, task->own_tid);
    list->task_count++;
}

/* Gives its hash, or 0 if there is no task. */
static u64 read_task(struct task_list *list, u64 address)
{
    memset(&list->task, 0, offsetof(struct task, frames));
    return list->source->read(list->source->context, address, &list->task) ? hash_task(&list->task, 0) : 0;
}

static void add_when_steady(struct task_list *list, u64 address, u64 earlier)
{
    u64 hash = read_task(list, address);
    for (int attempt = 0; hash && hash != earlier && attempt < ATTEMPTS; attempt++) {
        task_memory_forget(list->source->memory);
        earlier = hash;
        hash = read_task(list, address);
    }
    struct task *task = &list->task;
    if (hash != earlier) {
        task->awaited = task->own_tid = task->depth = task->end = 0;
        strncpy(task->awaited_type, "", TASK_TEXT_SIZE);
        strncpy(task->state, "not caught", TASK_TEXT_SIZE);
    }
    if (hash)
        add_task(list);
}

static void add_batch(struct task_list *list, const u64 *addresses, size_t count)
{
    u64 hashes[BATCH];
    task_memory_forget(list->source->memory);
    for (size_t i = 0; i < count; i++)
        hashes[i] = read_task(list, addresses[i]);
    task_memory_forget(list->source->memory);
    for (size_t i = 0; i < count; i++)
        add_when_steady(list, addresses[i], hashes[i]);
}

void task_list_write(const struct task_source *source, const struct task_addresses *addresses, struct buffer *out)
{
    struct task_list list = {.source = source};
    const char *remark = addresses->count > TASKS_MAX ? "only the first million were read" : NULL;
    size_t count = MIN(addresses->count, TASKS_MAX);
    for (size_t first = 0; first < count; first += BATCH) {
        bool is_late = clock_now(CLOCK_MONOTONIC) > source->deadline;
        if (is_late || out->count + list.stacks.count + list.tasks.count > LIST_SIZE_MAX) {
            remark = is_late ? "the rest were not read in time" : "the rest would take more than 64 MB";
            break;
        }
        add_batch(&list, addresses->at + first, MIN(BATCH, count - first));
    }
    buffer_string(out, source->noun);
    buffer_string(out, remark ? remark : source->remark ? source->remark : "");
    put_counted(out, list.stack_count, &list.stacks);
    put_counted(out, list.task_count, &list.tasks);
    id_map_free(&list.stack_of_hash);
    vector_free(&list.stacks);
    vector_free(&list.tasks);
}
