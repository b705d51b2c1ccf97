/* A pattern is a name or a regular expression. Its text alone decides which, so it means the same in any profile. */
#pragma once

#include "cli/analysis/grouping.h"

enum pattern_subject {
    SUBJECT_FUNCTION,
    SUBJECT_MODULE,
    SUBJECT_FILE,
    SUBJECT_NAMESPACE,
    SUBJECT_DEFINITION,
};

struct pattern {
    const char *typed, *text; /* with and without its prefix */
    enum pattern_subject subject;
    bool is_search;                /* a name may be any part of one, as in a search box */
    struct expression *expression; /* NULL for a name, and for an expression that is not valid */
    char *regex_error;             /* why it did not compile, or why matching gave up */
    uint32_t line;                 /* if it names a place, as `parse at app.c:12` does */
    bool has_matched;
    char *near_miss; /* until it has matched: a name that contains it */
};

struct pattern pattern_new(const char *typed);
void pattern_cleanup(struct pattern *pattern);
/* `shown` is the name of the code's frame, so that any row's name can be pasted. */
bool pattern_matches(struct pattern *pattern, const struct code *code, const char *shown);
bool pattern_needs_details(const struct pattern *pattern);
bool pattern_needs_lines(const struct pattern *pattern);
/* Appends the text, as a regular expression that matches just that. */
void pattern_append_quoted(struct buffer *out, const char *text);
