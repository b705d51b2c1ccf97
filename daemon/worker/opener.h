/* Opens paths that a profiled program chose, through a process that can be killed if a filesystem stops answering. */
#pragma once

#include "bpf/abi.h"
#include "daemon/worker/helper.h"

#define OPENER HELPER("fprof-opener")

/* Where a mapped file was last seen. */
struct sighting {
    struct code_range range;
    struct file_version version;
    struct file_users users;
};

struct opened_file {
    int fd;            /* -1 if it cannot be found */
    bool is_permanent; /* holding it open keeps no filesystem from being unmounted */
};

/* The very file that was mapped: through a process that maps it, or else by path, if it has not changed. */
struct error *opener_open_mapped(struct helper *opener, const struct sighting *sighting, const char *path,
                                 struct opened_file *out);
/* An ELF file under the root of a process, or under ours if `pid` is 0. -1 if there is none. */
int opener_open_elf(struct helper *opener, uint32_t pid, const char *path);

/* A request is this and then the path; a reply is `is_permanent` as a byte, with the descriptor. */
struct open_request {
    struct sighting sighting;
    u64 is_mapped; /* if not, only `users.pid` counts */
};
