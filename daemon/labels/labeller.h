/* Asks every label source about a thread. The build lists the sources, from the names of this folder's files. */
#pragma once

#include "daemon/labels/label_source.h"
#include "label_source_list.h"

#define AS_LABEL_SOURCE_ID(NAME, name) SOURCE_OF_##NAME,
enum {
    FOR_EACH_LABEL_SOURCE(AS_LABEL_SOURCE_ID) LABEL_SOURCE_COUNT
};

/* A zeroed one is ready for use. */
struct labeller {
    void *states[LABEL_SOURCE_COUNT];
    struct buffer unsorted, set;
    VECTOR(struct label) labels;
};

/* The set is valid until the next call. */
struct label_set labeller_describe(struct labeller *labeller, const struct thread_facts *thread);
void labeller_cleanup(struct labeller *labeller);
