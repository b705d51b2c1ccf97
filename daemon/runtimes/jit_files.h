/* Finds the perf map and the jitdump file of each process that runs generated code, and holds them open, unread. */
#pragma once

#include "common/id_map.h"
#include "daemon/binary/jit/jit_file.h"
#include "daemon/capture/sampler.h"
#include "daemon/helpers/calls/opener.h"

/* File times are coarse. */
#define FILE_TIME_SLACK (20 * MILLISECOND)

struct jit_process {
    u64 key;
    struct task_identity task; /* of its first sample */
    struct opened_file files[JIT_FORMATS];
    int64_t clock_offset;                    /* of the times in its jitdump file, from the kernel's */
    uint32_t size_before_open, size_at_open; /* between which the perf map was for a sample that does not know */
    bool is_watched;                         /* the BPF program has an entry for it */
    bool was_too_large;                      /* which has been logged */
    int64_t last_seen, last_tried[JIT_FORMATS], dump_pause;

    /* What reading its files has shown. */
    bool has_index;
    uint32_t map_read_size;
    int64_t failure_pause, paused_until;
};

struct jit_files {
    struct sampler *sampler;
    struct helper opener;
    VECTOR(struct jit_process) processes;
    struct id_map place_of_key;
    size_t open_count;
};

/* For a sample with generated code: opens the files now, while the process and its /tmp still exist. */
void jit_files_notice(struct jit_files *files, const struct sample_record *sample);
/* Adds it if it is new, which may move the others. */
struct jit_process *jit_files_process(struct jit_files *files, const struct sample_record *sample);
/* Closes the files of idle processes, and later forgets those. */
void jit_files_sweep(struct jit_files *files);
void jit_files_cleanup(struct jit_files *files);

/* "perf map" or "jitdump file". */
const char *jit_format_name(enum jit_format format);
/* Logs it only the first time for a process. */
void jit_process_report_size(struct jit_process *process, enum jit_format format);
