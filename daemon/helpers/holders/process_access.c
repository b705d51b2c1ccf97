#include "daemon/helpers/holders/process_access.h"

#include <fnmatch.h>

#include "common/hash.h"

#define GLIBC_FILES "@(libc.so.6|libpthread.so.0|libc-2.*.so|libpthread-2.*.so)*" /* it may be marked as deleted */
/* By these a static program's copy is known. */
#define GLIBC_FUNCTIONS "*@(_lll_lock_wait|_futex_abstimed_wait|pthread_mutex_|pthread_rwlock_|_syscall_cancel)*"

enum verdict {
    UNDECIDED,
    IS_GLIBC,
    IS_OTHER
};

struct judgement {
    const char *path;
    enum verdict verdict;
};

void process_access_cleanup(struct process_access *access)
{
    helper_stop(&access->opener);
    helper_stop(&access->worker);
    id_map_free(&access->stuck_pids);
    id_map_free(&access->verdict_at_address);
    id_map_free(&access->verdict_at_offset);
}

bool process_access_read(struct process_access *access, const struct thread_status *thread, uint64_t address, void *to,
                         size_t size)
{
    scoped(vector) struct buffer bytes = {0};
    if (id_map_get(&access->stuck_pids, thread->pid))
        return false;
    if (error_report(error_wrap(opener_read_memory(&access->opener, thread->tid, address, size, &bytes),
                                "cannot read the locks of PID %u", thread->pid)))
        id_map_set(&access->stuck_pids, thread->pid, 1);
    return bytes.count == size && memcpy(to, bytes.at, size);
}

static void judge_frames(void *context, size_t index __attribute__((unused)), const struct source_frame *frames,
                         size_t count)
{
    struct judgement *judgement = context;
    const char *name = frames[count - 1].name;
    if (fnmatch(GLIBC_FILES, basename(judgement->path), FNM_EXTMATCH) ? !fnmatch(GLIBC_FUNCTIONS, name, FNM_EXTMATCH)
                                                                      : strcmp(name, "syscall") != 0)
        judgement->verdict = IS_GLIBC;
}

static int open_no_debug_file(void *context __attribute__((unused)), const char *path __attribute__((unused)),
                              unsigned attempt __attribute__((unused)))
{
    errno = ERANGE;
    return -1;
}

static enum verdict judge_offset(struct process_access *access, const struct sighting *sighting, const char *path,
                                 uint64_t offset)
{
    struct opened_file file;
    error_report(opener_open_mapped(&access->opener, sighting, path, &file));
    scoped(fd) int fd = file.fd;
    struct judgement judgement = {path, IS_OTHER};
    struct name_request request = {++access->handle, fd,  path, &offset, 1, {open_no_debug_file, .context = NULL},
                                   BY_OFFSET,        true};
    if (fd >= 0 &&
        !error_report(error_wrap(worker_name(&access->worker, &request, judge_frames, &judgement), "%s", path)))
        worker_forget(&access->worker, request.handle);
    return judgement.verdict;
}

static enum verdict judge_address(struct process_access *access, const struct blocked_call *call)
{
    uint64_t address = call->pc - 1;
    struct sighting sighting = {.range.start = address, .users = {call->thread.tid, call->thread.tid, 0}};
    scoped(memory) char *path = opener_find_mapping(&access->opener, &sighting);
    if (!path)
        return IS_OTHER;
    uint64_t offset = address - sighting.range.start + sighting.range.offset;
    uint64_t key = hash_bytes(&sighting.version, sizeof(sighting.version), offset);
    if (!id_map_get(&access->verdict_at_offset, key))
        id_map_set(&access->verdict_at_offset, key, judge_offset(access, &sighting, path, offset));
    return id_map_get(&access->verdict_at_offset, key);
}

bool process_access_is_call_of_glibc(struct process_access *access, const struct blocked_call *call)
{
    uint64_t key = hash_step(call->pc, call->thread.pid);
    if (!id_map_get(&access->verdict_at_address, key))
        id_map_set(&access->verdict_at_address, key, judge_address(access, call));
    return id_map_get(&access->verdict_at_address, key) == IS_GLIBC;
}
