/* Go's goroutines. One that is not on a CPU has saved its registers, and is unwound from those like any thread. */
#include <sys/param.h>

#include "common/text.h"
#include "daemon/binary/elf/go_table.h"
#include "daemon/helpers/tasks/go_runtime.h"
#include "daemon/helpers/tasks/task_runtimes.h"
#include "schema/model/frames.h"

enum status {
    RUNNABLE = 1,
    RUNNING = 2,
    IN_SYSCALL = 3,
    WAITING = 4,
    COPYING_STACK = 8,
    PREEMPTED = 9,
    LEAKED = 10,
    BEING_SCANNED = 0x1000,
};

/* The others are those of a goroutine that has ended or not begun. */
static const char *const status_names[] = {
    [RUNNABLE] = "runnable",       [RUNNING] = "running",     [IN_SYSCALL] = "syscall", [WAITING] = "waiting",
    [COPYING_STACK] = "copystack", [PREEMPTED] = "preempted", [LEAKED] = "leaked",
};

struct goroutines {
    struct mapped_files *files;
    struct go_runtime runtime;
    struct id_map waiter_of_g;     /* 1 + a place in `waiters` */
    struct task_addresses waiters; /* for semaphores, on which sync's locks are built */
};

static u64 word_at(const struct goroutines *go, u64 address)
{
    return task_memory_word(go->runtime.memory, address);
}

/* Each root of the table has a tree of the addresses that hash to it, and each of those has a list of waiters. */
static void add_semaphore_waiters(struct goroutines *go, u64 table, u64 stride)
{
    enum {
        ROOTS = 251,
        ROOT_TREE = 8
    };
    const struct go_runtime *runtime = &go->runtime;
    scoped(vector) struct task_addresses pending = {0};
    for (u64 root = 0; root < ROOTS; root++) {
        vector_push(&pending, word_at(go, table + root * stride + ROOT_TREE));
        while (pending.count) {
            u64 waiter = pending.at[--pending.count], g = waiter ? word_at(go, waiter + runtime->waiter_g) : 0;
            u32 fresh = (u32)go->waiters.count + 1;
            if (fresh > TASKS_MAX || !go_runtime_has_goroutine_at(runtime, g) ||
                word_at(go, waiter + runtime->waiter_channel) ||
                (word_at(go, waiter + runtime->waiter_element) >> 3) % ROOTS != root ||
                id_map_intern(&go->waiter_of_g, g, fresh) != fresh)
                continue;
            vector_push(&go->waiters, waiter);
            vector_push(&pending, word_at(go, waiter + runtime->waiter_next));
            vector_push(&pending, word_at(go, waiter + runtime->waiter_previous));
            vector_push(&pending, word_at(go, waiter + runtime->waiter_link));
        }
    }
}

static void read_awaited(const struct goroutines *go, u64 g, struct task *out)
{
    const struct go_runtime *runtime = &go->runtime;
    u64 waiter = word_at(go, g + runtime->waiting);
    u32 place = id_map_get(&go->waiter_of_g, g);
    /* A select has a waiter for each of its channels. */
    if (waiter && !word_at(go, waiter + runtime->waiter_link) &&
        (out->awaited = word_at(go, waiter + runtime->waiter_channel))) {
        strcpy(out->awaited_type, "channel");
    } else if (place && word_at(go, go->waiters.at[place - 1] + runtime->waiter_g) == g &&
               (text_starts_with(out->state, "sema") || text_starts_with(out->state, "sync.")) &&
               (out->awaited = word_at(go, go->waiters.at[place - 1] + runtime->waiter_element))) {
        strcpy(out->awaited_type, "semaphore");
    }
}

static void read_wait_reason(const struct goroutines *go, u64 g, struct task *out)
{
    const struct go_runtime *runtime = &go->runtime;
    u64 entry = runtime->wait_reasons + 16 * task_memory_number(runtime->memory, g + runtime->wait_reason, 1);
    u64 length = runtime->wait_reasons ? word_at(go, entry + 8) : 0;
    char reason[TASK_TEXT_SIZE] = "";
    if (length && length < sizeof(reason) && task_memory_read(runtime->memory, word_at(go, entry), reason, length))
        memcpy(out->state, reason, sizeof(reason));
}

/* Before Go 1.21, a goroutine that works on the system stack pretends to be at the very start of this function. */
static bool starts_stack_switch(struct mapped_files *files, u64 pc)
{
    enum {
        FUNCTION_ALIGNMENT = 16
    };
    const struct source_frame *frames;
    return pc % FUNCTION_ALIGNMENT == 0 && mapped_files_name(files, mapped_files_frame(files, pc), &frames) &&
           text_starts_with(frames->name, "runtime.systemstack_switch");
}

static void unwind(const struct goroutines *go, u64 g, struct task *out)
{
    const struct go_runtime *runtime = &go->runtime;
    struct frame_state state = {.pc = word_at(go, g + runtime->syscall_pc), .known = 1U << REG_SP};
    state.regs[REG_SP] = word_at(go, g + runtime->syscall_sp);
    if (!state.regs[REG_SP]) {
        state.pc = word_at(go, g + runtime->saved_pc);
        state.regs[REG_SP] = word_at(go, g + runtime->saved_sp);
        state.regs[REG_FP] = word_at(go, g + runtime->saved_bp);
        state.known |= 1U << REG_FP;
#ifdef ARCH_ARM64
        state.regs[REG_RA] = word_at(go, g + runtime->saved_lr);
        state.known |= 1U << REG_RA;
#endif
    }
    state.is_after_call = state.pc != word_at(go, g + runtime->start_pc) && !starts_stack_switch(go->files, state.pc);
    mapped_files_unwind(go->files, &state, out);
}

static bool read_goroutine(void *context, u64 g, struct task *out)
{
    const struct goroutines *go = context;
    const struct go_runtime *runtime = &go->runtime;
    u64 status = task_memory_number(runtime->memory, g + runtime->status, sizeof(u32)) & ~(u64)BEING_SCANNED;
    if (!go_runtime_has_goroutine_at(runtime, g) || status >= COUNT_OF(status_names) || !status_names[status])
        return false;
    out->id = word_at(go, g + runtime->id);
    out->creator = mapped_files_frame(go->files, word_at(go, g + runtime->creator_pc) - 1);
    snprintf(out->state, sizeof(out->state), "%s", status_names[status]);
    if (status == WAITING || status == LEAKED) {
        read_wait_reason(go, g, out);
        read_awaited(go, g, out);
    }
    if (status == RUNNING || status == IN_SYSCALL)
        out->own_tid = (u32)word_at(go, word_at(go, g + runtime->thread) + runtime->thread_id);
    if (status != RUNNING && status != COPYING_STACK)
        unwind(go, g, out);
    return true;
}

/* Returns whether any of them is the program's own. */
static bool add_frames(struct mapped_files *files, u64 frame, struct task_frames *out)
{
    const struct source_frame *frames;
    size_t count = mapped_files_name(files, frame, &frames);
    bool is_own = !count;
    if (!count)
        task_frames_add(out, UNKNOWN_FUNCTION, "", 0, false);
    for (size_t i = 0; i < count; i++) {
        const char *name = frames[i].name;
        task_frames_add(out, name, frames[i].file, frames[i].line, i + 1 < count);
        is_own |= !strcmp(name, "runtime.main") ||
                  !(text_starts_with(name, "runtime.") || text_starts_with(name, "runtime/internal/") ||
                    text_starts_with(name, "internal/"));
    }
    return is_own;
}

/* Like Go's own dump, this leaves out the runtime's goroutines, unless one is in the program's code. */
static bool name_frames(void *context, const struct task *task, struct task_frames *frames, struct task_frames *creator)
{
    enum {
        MAIN_GOROUTINE = 1
    };
    const struct goroutines *go = context;
    bool is_own = task->end != STACK_WHOLE;
    if (task->creator && task->id != MAIN_GOROUTINE)
        is_own = add_frames(go->files, task->creator, creator) || task->end == STACK_INCOMPLETE;
    for (u32 i = 0; i < task->depth; i++)
        is_own |= add_frames(go->files, task->frames[i], frames);
    return is_own;
}

bool goroutines_are_in(const struct elf_file *file)
{
    GElf_Shdr header;
    return elf_file_word_size(file) == sizeof(u64) && elf_file_section(file, ".noptrdata", &header);
}

static void read_addresses(const struct goroutines *go, struct task_addresses *out)
{
    u64 slice[2];
    task_memory_forget(go->runtime.memory);
    task_memory_read(go->runtime.memory, go->runtime.goroutines, slice, sizeof(slice));
    for (u64 i = 0, g; i < MIN(slice[1], TASKS_MAX + 1) && (g = word_at(go, slice[0] + i * sizeof(g))); i++)
        vector_push(out, g);
}

void goroutines_list(struct mapped_files *files, const struct mapped_file *file, int64_t deadline, struct buffer *out)
{
    struct goroutines go = {.files = files};
    struct task_source source = {"goroutine", files->memory, &go, read_goroutine, name_frames, NULL, deadline};
    scoped(vector) struct task_addresses addresses = {0};
    if (go_runtime_find(files->memory, file, &go.runtime)) {
        /* The roots are a cache line apart, as Go reckons that for the machine. */
        vector_each (table, &go.runtime.semaphore_tables) {
            add_semaphore_waiters(&go, *table, 64);
            add_semaphore_waiters(&go, *table, 128);
        }
        read_addresses(&go, &addresses);
    } else {
        source.remark = "its version of Go is not known";
    }
    task_list_write(&source, &addresses, out);
    go_runtime_cleanup(&go.runtime);
    id_map_free(&go.waiter_of_g);
    vector_free(&go.waiters);
}
