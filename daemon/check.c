#include "daemon/check.h"

#include <sys/utsname.h>

#include "common/clock.h"
#include "daemon/capture/requirements.h"
#include "daemon/kinds/sources.h"

static bool print_check(const char *name, struct error *problem, const char *otherwise)
{
    scoped(error) struct error *owned = problem;
    printf("%s\t%s\t%s\n", name, owned ? "problem" : "ok", owned ? owned->message : otherwise);
    return !owned;
}

static struct error *check_kernel_and_features(void)
{
    TRY(check_kernel());
    return check_kernel_features();
}

static struct error *check_program(const struct sampler_scope *scope)
{
    scoped(sampler) struct sampler *sampler = NULL;
    TRY(check_requirements());
    TRY(sources_load(scope, SECOND, &sampler));
    return sampler_can_walk_mappings(sampler) ? NULL : error_new(NO_MAPPING_WALK);
}

int check_machine(const struct sampler_scope *scope)
{
    struct utsname system;
    uname(&system);
    scoped(memory) char *kernel = xasprintf("Linux %s, with BTF", system.release);
    bool is_ok = print_check("kernel", check_kernel_and_features(), kernel);
    is_ok &= print_check("privileges", check_capabilities(), "this user may sample");
    return is_ok && print_check("BPF", check_program(scope), "the program loads") ? EXIT_SUCCESS : EXIT_FAILURE;
}
