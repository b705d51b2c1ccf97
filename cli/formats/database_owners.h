/* Decides which of a database's threads a selection is about. */
#pragma once

#include "cli/analysis/selection.h"
#include "common/id_table.h"
#include "schema/read/store_reader.h"

struct thread_choice {
    struct store_reader *store;
    const struct selection *selection;
    struct id_map earlier_holders; /* by owner_lifetime() */
    struct id_table verdicts;
    struct error *error; /* from thread_choice_wants, which cannot return one */
};

/* A reused PID means its latest process. The others that the selection would match are mentioned on standard error. */
struct error *thread_choice_start(struct thread_choice *choice, struct store_reader *store,
                                  const struct selection *selection);
/* Serves as a store_query's `wants_thread`. */
bool thread_choice_wants(void *context, uint32_t thread);
/* For all that is selected, with the choice as its context. */
struct store_query thread_choice_query(struct thread_choice *choice);
void thread_choice_cleanup(struct thread_choice *choice);
