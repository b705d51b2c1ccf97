#include "common/programs.h"

#include <libgen.h>
#include <limits.h>
#include <string.h>

#include "common/memory.h"

struct error *program_find(const char *name, char **path)
{
    char self[PATH_MAX] = "";
    if (readlink("/proc/self/exe", self, sizeof(self) - 1) < 0)
        return error_errno("cannot find %s without /proc", name);
    const char *folder = dirname(self);
    static const char *const subfolders[] = {".", HELPERS_FROM_BIN};
    for (size_t i = 0; i < COUNT_OF(subfolders); i++) {
        scoped(memory) char *candidate = xasprintf("%s/%s/%s", folder, subfolders[i], name);
        if (!access(candidate, R_OK)) {
            *path = take(&candidate);
            return NULL;
        }
    }
    return error_new("%s is not in %s or %s/%s; install fprof again", name, folder, folder, HELPERS_FROM_BIN);
}

char *command_find(const char *name)
{
    const char *path = getenv("PATH");
    scoped(memory) char *folders = xstrdup(path ? path : "/bin:/usr/bin");
    for (char *rest = strchr(name, '/') ? NULL : folders; rest;) {
        const char *folder = strsep(&rest, ":");
        scoped(memory) char *candidate = xasprintf("%s/%s", *folder ? folder : ".", name);
        if (!access(candidate, X_OK))
            return take(&candidate);
    }
    return xstrdup(name);
}
