/* The labels of a pprof file's samples, as their owners. */
#pragma once

#include "cli/formats/importer.h"
#include "cli/formats/pprof_index.h"

enum {
    IMPORT_LABELS_MAX = 128, /* of one sample */
    /* A few bytes can name a long text, and each distinct set of labels is spelled out. */
    IMPORT_LABEL_BYTES_PER_BYTE = 64,
    IMPORT_LABEL_BYTES_FREE = 16 << 20,
};

/* As the file has it: all but the number are positions in its strings. */
struct pprof_label {
    uint64_t key, text, number, unit;
};

/* Set `index`, and zero the rest. */
struct pprof_labels {
    struct pprof_index *index;
    bool skips_own;                        /* the query is about no label that a sample has of its own */
    VECTOR(struct pprof_label) added;      /* of the sample at hand */
    VECTOR(const struct label_key *) keys; /* by string; NULL until known */
    struct label_list of_thread, of_sample;
    uint64_t bytes_kept;
};

void pprof_labels_cleanup(struct pprof_labels *labels);

/* Gives the input its keys, and says whether it knows processes and threads. */
struct error *pprof_labels_survey(struct pprof_labels *labels, struct input *input);

void pprof_labels_add(struct pprof_labels *labels, struct reader message);
/* Finds the owner that has the labels that were added, and forgets those. */
struct error *pprof_labels_take_owner(struct pprof_labels *labels, struct importer *importer,
                                      struct imported_owner **out);
