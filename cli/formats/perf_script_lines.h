/*
 * The three kinds of line in `perf script` text. -F chooses the fields, so each of them may be missing.
 *
 *     COMMAND PID/TID [CPU] SECONDS: PERIOD EVENT: REST
 *     <tab> ADDRESS SYMBOL+0xOFFSET (MODULE)
 *       FILE:LINE
 */
#pragma once

#include "cli/formats/text_lines.h"

#define PERF_ABSENT (-1)

struct perf_header {
    struct slice command;
    struct slice task;              /* the command with its numbers */
    int64_t pid, tid, time, period; /* or PERF_ABSENT */
    struct slice event;
    struct slice rest; /* the sample's own frame where it has no call chain, or a tracepoint's fields */
};

/*
 * The lines that these functions get must be trimmed. This one takes a line for a header only if it has a time or an
 * event.
 */
bool perf_parse_header(struct slice line, struct perf_header *out);
/* Parses the line as a header that has neither a time nor an event. */
void perf_parse_bare_header(struct slice line, struct perf_header *out);

struct perf_frame {
    uint64_t address;
    struct slice symbol, module; /* empty if unknown */
    bool is_inlined;
};

bool perf_parse_frame(struct slice line, struct perf_frame *out);

struct perf_source {
    struct slice file; /* empty if unknown */
    uint32_t line;
    bool is_inlined;
};

bool perf_parse_source(struct slice line, struct perf_source *out);
