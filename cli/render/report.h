/*
 * A report says what to print, and a report_format how. Cells are read as they are written, so no row is stored.
 * libsmartcols takes 55 ms for 15,000 rows and jansson 33 ms, and yajl stops at a depth of 128; hence these writers.
 */
#pragma once

#include <stdbool.h>

#include "common/string_pool.h"

enum cell_type {
    CELL_TEXT,
    CELL_COUNT,
    CELL_THOUSANDTHS, /* a count that may have a fraction */
    CELL_SIZE,        /* thousandths of a byte; for people only */
    CELL_ID,          /* a number that is not an amount */
    CELL_DURATION,    /* nanoseconds */
    CELL_TIME,        /* nanoseconds since 1970; seconds in JSON and CSV */
    CELL_CLOCK,       /* a time, shown as the time of day with milliseconds; for people only */
    CELL_SECONDS,     /* a time that is no date, with milliseconds; for people only */
    CELL_PERCENT,     /* this and a bar hold millionths, and are for people only */
    CELL_FLAG,
    CELL_LIST,        /* plain texts, each ended by a newline; in a table, the last column */
    CELL_FIGURE,      /* text that is aligned like a number; for people only */
    CELL_WIDE_FIGURE, /* the same, and left out on a narrow terminal */
    CELL_VALUE,       /* for JSON and CSV only: text, which spells a number if `number` is set; null if absent */
    CELL_LABEL,       /* for JSON and CSV only: text, under a key that a profiled program may have chosen */
    CELL_JSON,        /* for JSON and CSV only: an object or an array, as JSON */
    CELL_BAR,         /* only on a terminal */
};

#define WHOLE_SHARE 1000000

enum style {
    STYLE_PLAIN,
    STYLE_FAINT,
    STYLE_STRONG,
    STYLE_KERNEL,
    STYLE_WARM,
    STYLE_HOT,
    STYLE_GOOD,
    STYLE_COUNT,
};

struct cell {
    const char *text;
    int64_t number;
    enum style style;
    bool is_absent;
};

struct column {
    const char *title; /* in a table; NULL leaves the column out of it */
    const char *key;   /* in JSON and CSV; NULL leaves the column out of them */
    enum cell_type type;
    unsigned argument;
    struct cell (*read)(const void *context, size_t row, unsigned argument);
};

/* A value that is about the whole report. */
struct fact {
    const char *key;
    enum cell_type type;
    struct cell cell;
};

/* A row's place in a tree. */
struct nesting {
    uint32_t depth; /* 1 at a root */
    bool is_remark; /* a row for people only, with no children */
};

struct report {
    struct buffer heading; /* the facts in words, as lines of plain text */
    const char *advice;    /* if set, a last line of the heading, which the web page leaves out */
    VECTOR(struct fact) facts;
    bool facts_are_the_answer; /* CSV can hold only one table, and then holds the facts, not the rows */
    bool keeps_long_lines;     /* the last column is prose, which a terminal may wrap but must not shorten */
    bool has_no_blank_lines;   /* in a table, after each row that ends in a CELL_LIST */
    const char *rows_key;
    VECTOR(struct column) columns; /* in a table, the last one is text and holds the tree */
    size_t row_count;
    size_t most_rows; /* if set, a format that has default_rows shows no more, unless they are a tree */
    struct nesting (*nesting)(const void *context, size_t row); /* if the rows are a tree, depth first */
    const void *context;
    const struct report *appendix; /* if set, JSON has its rows too, under its own `rows_key` */
    struct string_pool texts;      /* for titles and keys that are made up */
};

static inline void report_cleanup(struct report *report)
{
    vector_free(&report->heading);
    vector_free(&report->facts);
    vector_free(&report->columns);
    string_pool_free(&report->texts);
}

#define ADD_COLUMNS(report, ...)                                                                                       \
    do {                                                                                                               \
        const struct column more[] = {__VA_ARGS__};                                                                    \
        memcpy(vector_extend(&(report)->columns, COUNT_OF(more)), more, sizeof(more));                                 \
    } while (0)

static inline void report_add_number(struct report *report, const char *key, enum cell_type type, int64_t number)
{
    vector_push(&report->facts, {key, type, {.number = number}});
}

static inline void report_add_text(struct report *report, const char *key, const char *text)
{
    vector_push(&report->facts, {key, CELL_TEXT, {.text = text}});
}

/* Puts `label_` before the key of each CELL_LABEL that another column has too. For when all columns are there. */
void report_separate_keys(struct report *report);
/* Keeps only the columns that have these keys, and drops their titles. NULL ends the list. */
void report_keep_keys(struct report *report, const char *const *keys);

static inline struct cell report_cell(const struct report *report, const struct column *column, size_t row)
{
    return column->read(report->context, row, column->argument);
}

struct screen;

struct report_format {
    const char *name;
    void (*write)(const struct report *report, struct screen *screen);
    bool is_for_people;
    bool is_for_terminal;  /* on a terminal it has a pager, and defaults of its own */
    unsigned default_rows; /* how many a view shows if the user sets no bound; 0 for all */
};

/* The first is the default; a row without a name ends the table. */
extern const struct report_format report_formats[];

/* The terminal's escape code that starts that style. The code of STYLE_PLAIN ends it. */
const char *style_code(enum style style);
void table_write(const struct report *report, struct screen *screen);
/* The width that a table leaves for its last column on such a terminal. */
size_t table_last_width(const struct report *report, unsigned screen_width);
void json_write(const struct report *report, struct screen *screen);
/*
 * Writes JSON members for the web page: the heading, the facts, the keys, the titles and the rows. Each row is an
 * array.
 */
void json_write_for_page(const struct report *report, struct screen *screen);
void csv_write(const struct report *report, struct screen *screen);
void markdown_write(const struct report *report, struct screen *screen);
