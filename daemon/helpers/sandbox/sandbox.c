#include "daemon/helpers/sandbox/sandbox.h"

#include <fcntl.h>
#include <seccomp.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "common/memory.h"
#include "daemon/helpers/calls/capabilities.h"

#define MEMORY_MAX (UINT64_C(2) << 30)

static const int allowed[] = {
    SCMP_SYS(read),       SCMP_SYS(pread64),       SCMP_SYS(lseek),          SCMP_SYS(close),
    SCMP_SYS(fstat),      SCMP_SYS(recvmsg),       SCMP_SYS(sendmsg),        SCMP_SYS(ppoll),
    SCMP_SYS(brk),        SCMP_SYS(mmap),          SCMP_SYS(munmap),         SCMP_SYS(mremap),
    SCMP_SYS(mprotect),   SCMP_SYS(madvise),       SCMP_SYS(futex),          SCMP_SYS(exit),
    SCMP_SYS(exit_group), SCMP_SYS(rt_sigreturn),  SCMP_SYS(rt_sigprocmask), SCMP_SYS(sysinfo),
    SCMP_SYS(getpid),     SCMP_SYS(clock_gettime), SCMP_SYS(getrandom),      SCMP_SYS(restart_syscall),
};

static const struct {
    int call;
    struct scmp_arg_cmp only_if;
} allowed_in_part[] = {
    {SCMP_SYS(newfstatat), {3, SCMP_CMP_EQ, AT_EMPTY_PATH, 0}}, /* how glibc does fstat */
    {SCMP_SYS(fcntl), {1, SCMP_CMP_EQ, F_GETFD, 0}},
    {SCMP_SYS(write), {0, SCMP_CMP_EQ, STDERR_FILENO, 0}},
};

static int add_rules(scmp_filter_ctx filter)
{
    int result = 0;
    for (size_t i = 0; i < COUNT_OF(allowed) && !result; i++)
        result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed[i], 0);
    for (size_t i = 0; i < COUNT_OF(allowed_in_part) && !result; i++)
        result =
            seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, allowed_in_part[i].call, 1, &allowed_in_part[i].only_if);
    return result;
}

void sandbox_limit_memory(size_t bytes __attribute__((unused)))
{
#ifndef __SANITIZE_ADDRESS__ /* which reserves terabytes */
    struct rlimit memory;
    if (!getrlimit(RLIMIT_DATA, &memory) && memory.rlim_max > bytes)
        setrlimit(RLIMIT_DATA, &(struct rlimit){bytes, bytes});
#endif
}

static struct error *drop_privileges(uint64_t kept)
{
    sandbox_limit_memory(MEMORY_MAX);
    TRY(capabilities_keep(kept));
    return prctl(PR_SET_DUMPABLE, 0) ? error_errno("cannot drop privileges") : NULL;
}

static struct error *enter(bool may_open_events)
{
    TRY(drop_privileges(may_open_events ? CAPABILITY(CAP_PERFMON) | CAPABILITY(CAP_SYS_ADMIN) : 0));
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EACCES));
    int result = filter ? add_rules(filter) : -ENOMEM;
    if (!result && may_open_events)
        result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(perf_event_open), 0);
    if (!result)
        result = seccomp_load(filter);
    seccomp_release(filter);
    errno = -result;
    return result ? error_errno("cannot enter the seccomp sandbox") : NULL;
}

struct error *sandbox_enter(void)
{
    return enter(false);
}

struct error *sandbox_enter_for_timers(void)
{
    return enter(true);
}
