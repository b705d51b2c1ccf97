/* Decides which of a database's threads and samples a selection is about. */
#pragma once

#include "cli/analysis/split.h"
#include "common/id_table.h"
#include "schema/read/store_reader.h"

struct thread_choice {
    struct store_reader *store;
    const struct selection *selection;
    struct id_map earlier_holders; /* processes that had a selected PID before, by owner_lifetime() */
    struct id_table verdicts;
    const struct split_list *splits; /* if set, their keys are watched for folded values too */
    bool watches_all_keys;
    bool has_folded_labels;
    struct error *error; /* from the functions that a scan calls, which cannot return one */
};

/* A reused PID means its latest process. The others that the selection would match are mentioned on standard error. */
struct error *thread_choice_start(struct thread_choice *choice, struct store_reader *store,
                                  const struct selection *selection);
/* Serves as a store_query's `wants_thread`. */
bool thread_choice_wants(void *context, uint32_t thread);
/* Serves as its `wants_labels`. */
bool thread_choice_wants_labels(void *context, uint32_t thread, struct label_set labels);
/* After the scan. Says on standard error if values of a key that was asked about have been folded. */
struct error *thread_choice_finish(struct thread_choice *choice);
/* For all that is selected, with the choice as its context. */
struct store_query thread_choice_query(struct thread_choice *choice);
void thread_choice_cleanup(struct thread_choice *choice);
