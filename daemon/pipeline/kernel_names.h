/* Locations for kernel addresses. They are stored by symbol and offset, since addresses are secret and change. */
#pragma once

#include <sys/utsname.h>

#include "common/id_map.h"
#include "daemon/capture/sampler.h"
#include "schema/write/store_writer.h"

struct kernel_names {
    struct sampler *sampler;
    struct store_writer *store;
    struct utsname system;
    bool are_hidden;        /* by kptr_restrict; all kernel frames then become one */
    struct id_map fixed;    /* addresses in the kernel's own image */
    struct id_map loadable; /* in modules and BPF programs, which come and go */
};

void kernel_names_start(struct kernel_names *names, struct sampler *sampler, struct store_writer *store);
/* Call before each batch. */
void kernel_names_refresh(struct kernel_names *names);
uint32_t kernel_location(struct kernel_names *names, u64 frame, bool is_return_address);
void kernel_names_forget(struct kernel_names *names);
