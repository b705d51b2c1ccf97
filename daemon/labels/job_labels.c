/* `script`, `job` and `arguments`. docs/labels.md gives the rule for jobs. */
#include "common/clock.h"
#include "daemon/labels/label_source.h"

/* A service that has run for this long is taken to run for ever. */
#define FOR_EVER (10 * MINUTE)

enum role {
    ROLE_JOB,
    ROLE_WRAPPER,  /* only starts another program, which is the job */
    ROLE_LAUNCHER, /* runs for ever, and starts jobs */
    ROLE_MANAGER,  /* runs for ever, and starts services */
};

/* By the 15 bytes that the kernel keeps of a name. */
static const char *const names_by_role[][24] = {
    [ROLE_WRAPPER] = {"env",     "nice",    "ionice", "chrt",    "taskset",   "nohup",       "setsid",     "flock",
                      "timeout", "time",    "stdbuf", "chronic", "run-parts", "sudo",        "doas",       "su",
                      "runuser", "setpriv", "gosu",   "su-exec", "unshare",   "systemd-cat", "systemd-run"},
    [ROLE_LAUNCHER] = {"cron", "crond", "anacron", "atd", "fcron", "supercronic", "sshd", "sshd-session", "dropbear",
                       "login", "agetty", "tmux", "tmux: server", "screen", "xinetd", "inetd"},
    [ROLE_MANAGER] = {"systemd", "systemd-executo", "containerd-shim", "conmon", "runc", "crun", "tini", "tini-static",
                      "dumb-init", "docker-init", "catatonit", "supervisord", "runsv", "s6-supervise",
                      "supervise-daemo"},
};

static enum role role_of(const struct known_process *process)
{
    if (process->id.pid == 1)
        return ROLE_MANAGER;
    for (enum role role = ROLE_WRAPPER; role <= ROLE_MANAGER; role++)
        for (const char *const *name = names_by_role[role]; *name; name++)
            if (!strcmp(*name, name_in_lineage(process)))
                return role;
    return process->is_shell && !*process->script ? ROLE_WRAPPER : ROLE_JOB;
}

/* Whether a program that a service has started, directly or through its workers, is a job of its own. */
static bool leaves_service(const struct known_process *service, const struct known_process *process)
{
    /* An entry script ends by running the real program in its own place. */
    if (process->id.pid == service->id.pid && process->id.started == service->id.started)
        return true;
    return !service->is_shell && (int64_t)(process->id.started - service->id.started) >= FOR_EVER;
}

static const char *job_of(const struct known_process *process)
{
    struct lineage lineage = lineage_of(process);
    const struct known_process *job = NULL, *named = lineage.at[0];
    bool is_service = true;
    for (size_t i = 0; i < lineage.count; i++) {
        const struct known_process *at = lineage.at[i];
        /* A fork goes on with its parent's work, whatever it calls itself. */
        if (!at->has_execed && i)
            continue;
        enum role role = role_of(at);
        if (role >= ROLE_LAUNCHER) {
            job = NULL;
            is_service = role == ROLE_MANAGER;
        } else if (job && is_service && leaves_service(job, at)) {
            is_service = at->id.pid == job->id.pid;
            job = NULL;
        }
        if (!job && role == ROLE_JOB)
            job = at;
        named = at;
    }
    return name_in_lineage(job ? job : named);
}

static void describe(void *state __attribute__((unused)), const struct thread_facts *thread, struct buffer *out)
{
    if (!thread->process)
        return;
    put_label(out, "script", thread->process->script);
    put_label(out, "job", job_of(thread->process));
    if (thread->process->arguments)
        put_label(out, "arguments", thread->process->arguments);
}

const struct label_source job_labels = {.describe = describe};
