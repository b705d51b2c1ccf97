/* The table that every Go program carries for its own tracebacks, stripped or not: .gopclntab, of Go 1.18 and later. */
#pragma once

#include "daemon/binary/elf/elf_file.h"

enum go_function_flag {
    GO_FLAG_TOP_FRAME = 1, /* the root of its stack */
    GO_FLAG_SP_WRITE = 2,  /* moves the stack pointer in ways that its steps do not describe */
};

/* A value for each stretch of a function's code. */
struct go_steps {
    uint64_t start, end; /* addresses */
    int32_t value;
    struct reader rest;
    uint64_t limit;
    uint8_t quantum;
    bool has_begun;
};

/* Moves to the next stretch, or at first to the first. False once there are no more. */
bool go_steps_next(struct go_steps *steps);

struct go_function {
    uint64_t start, end; /* addresses; the end takes in the padding */
    const char *name;
    uint8_t id;               /* funcID: 0 for an ordinary function. The other numbers change with Go's version. */
    uint8_t flags;            /* enum go_function_flag */
    struct go_steps sp_steps; /* how far the stack pointer is below where it was on entry */
};

struct go_frame {
    const char *name; /* NULL for inlined calls whose tree cannot be read */
    const char *file;
    uint32_t line;
    uint32_t start_line; /* 0 before Go 1.20 */
};

struct go_table;

/* NULL if the file has none. The file must outlive the table. */
struct go_table *go_table_open(const struct elf_file *file);
void go_table_close(struct go_table *table);
DEFINE_CLEANUP(go_table, struct go_table *, go_table_close)

/* Whether Go built the file, and its table is in part or whole of a layout that is not known. */
bool go_table_is_unknown(const struct elf_file *file);

typedef void go_function_visitor(void *context, const struct go_function *function);
/* In order of address. Malformed entries are left out. */
void go_table_visit(const struct go_table *table, go_function_visitor *visit, void *context);

typedef void go_frame_visitor(void *context, const struct go_frame *frame);
/* The inline chain at an address, innermost first. False, with no visit, if it is not Go's code. */
bool go_table_visit_frames(const struct go_table *table, uint64_t address, go_frame_visitor *visit, void *context);
