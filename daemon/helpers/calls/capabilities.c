#include "daemon/helpers/calls/capabilities.h"

#include <sys/prctl.h>
#include <sys/syscall.h>

#define THIS_THREAD (&(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3, 0})

uint64_t capabilities_held(void)
{
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    syscall(SYS_capget, THIS_THREAD, sets);
    return (uint64_t)sets[1].effective << 32 | sets[0].effective;
}

struct error *capabilities_keep(uint64_t kept)
{
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    syscall(SYS_capget, THIS_THREAD, sets);
    for (int i = 0; i < _LINUX_CAPABILITY_U32S_3; i++, kept >>= 32) {
        sets[i].effective &= (uint32_t)kept;
        sets[i].permitted &= (uint32_t)kept;
        sets[i].inheritable &= (uint32_t)kept;
    }
    if (syscall(SYS_capset, THIS_THREAD, sets) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
        return error_errno("cannot drop privileges");
    return NULL;
}
