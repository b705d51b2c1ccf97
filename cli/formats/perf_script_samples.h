/* Cuts `perf script` text into samples: a header, and the lines up to the next one. */
#pragma once

#include "cli/formats/perf_script_lines.h"
#include "common/vector.h"

/* A frame's lines, not parsed yet. Most have been seen before, and looking one up is faster than parsing it. */
struct perf_frame_lines {
    struct slice frame, source;
    size_t number;
};

struct perf_samples {
    struct lines lines;
    struct slice host; /* from the latest `# hostname` comment */
    /* The current sample. */
    struct perf_header header;
    size_t number;
    VECTOR(struct perf_frame_lines) frames; /* leaf first; at most one past `depth_max` */
    size_t depth_max;
    /* The header of the sample after it. */
    struct perf_header next;
    size_t next_number;
};

struct perf_samples perf_samples_of(struct reader bytes, size_t depth_max);
bool perf_samples_next(struct perf_samples *samples);
void perf_samples_cleanup(struct perf_samples *samples);
