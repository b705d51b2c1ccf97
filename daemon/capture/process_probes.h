/*
 * Uprobes on one running process. The kernel ties each to a thread, and ends it with that thread, though the process
 * may go on. So a thread of fprofd watches for that, and moves them to another.
 */
#pragma once

#include "daemon/capture/probes.h"

struct process_probes;

/* The oldest thread that has not exited, through which /proc shows the process's memory. 0 if there is none. */
u32 process_living_thread(u32 pid);

/* `loss_kind` is charged a loss for each move, as the calls made meanwhile are missed. */
struct process_probes *process_probes_new(struct probes *probes, u32 pid, enum kind_id loss_kind);
/* Takes the descriptor of a file to probe, and returns a path for process_probes_add. */
const char *process_probes_keep_file(struct process_probes *process, int fd);
/* Leaves out a second probe of one sort at one place. The upper half of its cookie will count the moves. */
void process_probes_add(struct process_probes *process, struct uprobe uprobe);
/* Attaches them, those added last first. Call it before fprofd gives up CAP_SYS_ADMIN, which a move may need. */
struct error *process_probes_start(struct process_probes *process);
void process_probes_add_losses(const struct process_probes *process, struct counters *totals);
void process_probes_free(struct process_probes *process);
