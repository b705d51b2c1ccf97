#include "daemon/capture/switches.h"

#include <string.h>

#include "common/cleanup.h"
#include "common/memory.h"

#define SWITCHES "voluntary_ctxt_switches:"

bool thread_still_waits(const struct task_identity *task, u64 switches)
{
    scoped(memory) char *path = xasprintf("/proc/%u/task/%u/status", task->pid, task->tid);
    scoped(file) FILE *status = fopen(path, "re");
    scoped(memory) char *line = NULL;
    u64 sum = 0;
    for (size_t size = 0; status && getline(&line, &size, status) > 0;) {
        const char *count = strstr(line, SWITCHES);
        if (!strncmp(line, "State:\tR", strlen("State:\tR")))
            return false;
        sum += count ? strtoul(count + strlen(SWITCHES), NULL, 10) : 0;
    }
    return status && sum == switches;
}
