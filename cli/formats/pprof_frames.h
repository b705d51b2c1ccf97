/* A pprof file's locations as frames. Each is worked out when a sample first has it. */
#pragma once

#include "cli/formats/importer.h"
#include "cli/formats/pprof_index.h"

enum {
    PPROF_INLINES_MAX = 1024
};

/* A location's frames. Most have one, and for those a sample touches nothing else. */
struct pprof_chain {
    struct link innermost;
    uint32_t callers; /* where the others start in `callers`, ended by a zeroed link; 0 if there are none */
};

struct pprof_line {
    uint64_t function, number;
};

struct pprof_frames {
    struct pprof_index *index;
    struct importer *importer;
    VECTOR(struct pprof_chain) chains; /* by location */
    VECTOR(struct link) callers;
    VECTOR(struct pprof_line) lines;
    /* By whether it is inlined, then by function and mapping: 1 + a position in `functions`. */
    struct id_map function_positions[2];
    VECTOR(struct link) functions;
};

void pprof_frames_cleanup(struct pprof_frames *frames);
/* Pushes the frames of packed location IDs on the importer's stack. */
struct error *pprof_frames_push(struct pprof_frames *frames, struct reader ids);
