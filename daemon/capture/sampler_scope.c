#include "daemon/capture/sampler_scope.h"

#include "common/process.h"

struct error *sampler_check_scope(const struct sampler_scope *scope)
{
    TRY(cgroups_choose(&scope->cgroups, &(struct settings){0}));
    if (scope->family != FAMILY_ANY && process_is_gone(scope->family_pid))
        return error_new("no process has PID %u; `ps -e` lists those that run", scope->family_pid);
    return NULL;
}
