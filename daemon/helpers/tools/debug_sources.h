/* Where the commands that a person runs look for debug files: more places than fprofd has. */
#pragma once

#include "common/string_pool.h"
#include "daemon/helpers/calls/opener.h"
#include "daemon/helpers/calls/worker.h"

struct debug_sources {
    struct helper opener, inspector;
    uint32_t pid; /* a process whose root is searched too, or 0 */
    uid_t binary_owner;
    VECTOR(char *) folders;
    struct string_pool paths;
    struct id_map path_of_build_id; /* of the files in the folders */
    /* Optional, and the last resort. Gives a descriptor or -1. */
    int (*download)(const char *build_id);
};

#define NO_DEBUG_SOURCES ((struct debug_sources){OPENER, WORKER, .pid = 0})

/* Its files, at any depth, are found by build ID, and those at its top by name as well. */
struct error *debug_sources_add_folder(struct debug_sources *sources, const char *folder);
void debug_sources_cleanup(struct debug_sources *sources);

/* As struct debug_files wants it. */
int debug_sources_open(void *sources, const char *path, unsigned attempt);
/* A file that has that build ID and whose code lies as `layout` says, or -1. */
int debug_sources_open_by_id(struct debug_sources *sources, const char *build_id, const char *layout);
/* Zero for what is not an ELF file. */
struct file_facts debug_sources_inspect(struct debug_sources *sources, int fd);
