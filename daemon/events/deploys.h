/* Compares what a service's new process runs with what the service ran before. */
#pragma once

#include "daemon/capture/stuck_filesystems.h"
#include "daemon/events/event_queue.h"
#include "daemon/events/releases.h"
#include "daemon/helpers/calls/helper.h"

struct service_process {
    uint32_t pid;
    uid_t user;
    int64_t started; /* since 1970 */
    uint64_t owner;
    bool has_gone;    /* Its files are then sought by their paths, under our root. */
    bool is_founder;  /* It began with its unit or its container, unlike a job that a daemon starts. */
    bool was_running; /* when fprofd started */
    char *executable; /* its path; needed only once it has gone */
    char *script;     /* as the interpreter got it; or "" */
    char program[16];
    struct buffer labels;
};

struct deploys {
    struct releases releases;
    struct helper opener;
    struct stuck_filesystems stuck; /* by owner */
};

/*
 * Adds a deploy if the process brings one. Gives what it runs, or NULL if that is unknown. False if its executable
 * could not be read.
 */
bool deploys_examine(struct deploys *deploys, const struct service_process *process, struct event_queue *queue,
                     struct release **out);
/* A file whose code a sample of the process has shown. */
void deploys_add_source(struct deploys *deploys, struct release *release, const struct service_process *process,
                        const char *path);
/* Whether the owner has been a service, and runs nothing now. */
bool deploys_await(const struct deploys *deploys, uint64_t owner);
void deploys_cleanup(struct deploys *deploys);
