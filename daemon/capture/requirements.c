#include "daemon/capture/requirements.h"

#include <bpf/btf.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/utsname.h>

#include "common/buffer.h"
#include "daemon/helpers/calls/capabilities.h"

long kernel_setting(const char *name, long otherwise)
{
    scoped(memory) char *path = xasprintf("/proc/sys/kernel/%s", name);
    scoped(file) FILE *file = fopen(path, "re");
    char text[32];
    return file && fgets(text, sizeof(text), file) ? strtol(text, NULL, 10) : otherwise;
}

/* Debian's release stays at 6.1.0, and its version holds the real one, perhaps after an epoch. */
static const char *upstream_version(const struct utsname *system)
{
    const char *debian = strstr(system->version, " Debian ");
    if (!debian)
        return system->release;
    debian += strlen(" Debian ");
    return debian[0] && debian[1] == ':' ? debian + 2 : debian;
}

static bool is_between(const char *version, const char *first, const char *fixed)
{
    return strverscmp(version, first) >= 0 && strverscmp(version, fixed) < 0;
}

/*
 * The affected kernels have "mm/usercopy: Detect vmalloc overruns", which came with 5.19, and lack "mm: Fix
 * copy_from_user_nofault()", which came with 6.4, 6.3.10 and 6.1.36. Neither change can be probed for.
 */
static bool can_deadlock(const char *version)
{
    return is_between(version, "5.19", "6.1.36") || is_between(version, "6.2", "6.3.10");
}

static bool has_seccomp_filter(unsigned pid)
{
    scoped(memory) char *path = xasprintf("/proc/%u/status", pid), *status = NULL;
    scoped(file) FILE *file = fopen(path, "re");
    return file && getdelim(&status, &(size_t){0}, 0, file) > 0 && strstr(status, "\nSeccomp:\t2");
}

/* On some kernels a return probe makes a system call in the process, and a seccomp filter may kill it for that. */
struct error *check_return_probes(unsigned pid)
{
    struct utsname system;
    uname(&system);
    const char *version = upstream_version(&system);
    if (!strcmp(system.machine, "x86_64") && has_seccomp_filter(pid) &&
        (is_between(version, "6.11", "6.12.14") || is_between(version, "6.13", "6.13.3")))
        return error_new("on this kernel a probe can kill PID %u, which has a seccomp filter; boot 6.12.14 or a later "
                         "6.12, or 6.13.3 or later, or use --kind faults",
                         pid);
    return NULL;
}

/* TYPE is a structure or an enum. The members of a nameless inner structure count as its own. */
static bool has_member(const struct btf *types, const struct btf_type *type, const char *name)
{
    for (int i = 0; i < btf_vlen(type); i++) {
        uint32_t member_name = btf_is_enum(type) ? btf_enum(type)[i].name_off : btf_members(type)[i].name_off;
        if (!strcmp(btf__name_by_offset(types, member_name), name))
            return true;
        const struct btf_type *inner = member_name ? NULL : btf__type_by_id(types, btf_members(type)[i].type);
        if (inner && btf_is_composite(inner) && has_member(types, inner, name))
            return true;
    }
    return false;
}

/* The newest things that the BPF programs use. A vendor's kernel can have them whatever its version. */
static const char *find_missing_feature(const struct btf *types)
{
    static const struct {
        uint32_t kind;
        const char *type, *member, *description;
    } features[] = {
        {BTF_KIND_ENUM, "bpf_func_id", "BPF_FUNC_loop", "the BPF helper bpf_loop"},
        {BTF_KIND_ENUM, "bpf_func_id", "BPF_FUNC_task_storage_get", "the BPF helper bpf_task_storage_get"},
        {BTF_KIND_ENUM, "bpf_func_id", "BPF_FUNC_snprintf", "the BPF helper bpf_snprintf"},
        {BTF_KIND_ENUM, "bpf_func_id", "BPF_FUNC_task_pt_regs", "the BPF helper bpf_task_pt_regs"},
        {BTF_KIND_ENUM, "bpf_func_id", "BPF_FUNC_get_attach_cookie", "the BPF helper bpf_get_attach_cookie"},
        {BTF_KIND_ENUM, "bpf_func_id", "BPF_FUNC_find_vma", "the BPF helper bpf_find_vma"},
        {BTF_KIND_ENUM, "bpf_func_id", "BPF_FUNC_copy_from_user_task", "the BPF helper bpf_copy_from_user_task"},
        {BTF_KIND_STRUCT, "mm_struct", "mm_mt", "the maple tree of a process's mappings"},
    };
    for (size_t i = 0; i < COUNT_OF(features); i++) {
        int id = btf__find_by_name_kind(types, features[i].type, features[i].kind);
        if (id < 0 || !has_member(types, btf__type_by_id(types, (uint32_t)id), features[i].member))
            return features[i].description;
    }
    return NULL;
}

struct error *check_kernel_features(void)
{
    struct btf *types = btf__parse_raw(KERNEL_TYPES);
    if (!types)
        return error_errno("cannot read the kernel's BTF at " KERNEL_TYPES);
    const char *missing = find_missing_feature(types);
    btf__free(types);
    return missing ? error_new("this kernel lacks %s; boot Linux 6.1 or later", missing) : NULL;
}

struct error *check_kernel(void)
{
    struct utsname system;
    uname(&system);
    const char *version = upstream_version(&system);
    if (can_deadlock(version))
        return error_new("Linux %.*s can deadlock when a stack is read in an interrupt; boot 6.1.36 or a later 6.1, or "
                         "6.3.10 or later",
                         (int)strspn(version, "0123456789."), version);
    if (access(KERNEL_TYPES, R_OK))
        return error_new("the kernel has no BTF at " KERNEL_TYPES
                         "; mount /sys, or boot one with CONFIG_DEBUG_INFO_BTF");
    return NULL;
}

struct error *check_capabilities(void)
{
    static const struct {
        const char *name;
        unsigned number, or_else;
    } needed[] = {
        {"CAP_BPF", CAP_BPF, CAP_SYS_ADMIN},
        {"CAP_PERFMON", CAP_PERFMON, CAP_SYS_ADMIN},
        {"CAP_SYS_PTRACE", CAP_SYS_PTRACE, CAP_SYS_PTRACE},
        {"CAP_DAC_READ_SEARCH", CAP_DAC_READ_SEARCH, CAP_DAC_OVERRIDE},
        {"CAP_CHECKPOINT_RESTORE", CAP_CHECKPOINT_RESTORE, CAP_SYS_ADMIN},
    };
    uint64_t held = capabilities_held();
    scoped(vector) struct buffer missing = {0};
    for (size_t i = 0; i < COUNT_OF(needed); i++)
        if (!((held >> needed[i].number | held >> needed[i].or_else) & 1))
            buffer_printf(&missing, "%s%s", missing.count ? ", " : "", needed[i].name);
    return missing.count ? error_new("sampling needs %s; run it as root, with sudo", buffer_text(&missing)) : NULL;
}

struct error *drop_spare_capabilities(void)
{
    /* Under the service, helpers get their capabilities from the ambient set. */
    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_LOWER, CAP_BPF, 0, 0);
    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_LOWER, CAP_PERFMON, 0, 0);
    uint64_t parts_of_admin = CAPABILITY(CAP_BPF) | CAPABILITY(CAP_PERFMON) | CAPABILITY(CAP_CHECKPOINT_RESTORE);
    return parts_of_admin & ~capabilities_held() ? NULL : capabilities_keep(~CAPABILITY(CAP_SYS_ADMIN));
}

static struct error *check_proc(void)
{
    char pid[32] = "";
    if (readlink("/proc/self", pid, sizeof(pid) - 1) < 0 || strtol(pid, NULL, 10) != getpid())
        return error_new("/proc does not show this PID namespace; mount its own, as `unshare --mount-proc` does");
    return NULL;
}

struct error *check_requirements(void)
{
    TRY(check_capabilities());
    TRY(check_kernel());
    return check_proc();
}
