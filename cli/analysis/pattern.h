/* A pattern is an exact name if any code has that name, and otherwise a regular expression. */
#pragma once

#include "cli/analysis/grouping.h"

enum pattern_subject {
    SUBJECT_FUNCTION,
    SUBJECT_MODULE,
    SUBJECT_FILE,
    SUBJECT_NAMESPACE,
};

/* Whether any code has the exact name is known only after every input is read, so each frame is tried both ways. */
enum pattern_match {
    MATCHES_EXACTLY = 1,
    MATCHES_EXPRESSION = 2,
};

struct pattern {
    const char *typed, *text; /* with and without its prefix */
    enum pattern_subject subject;
    struct expression *expression; /* NULL if the text is no valid expression, such as `operator[]` */
    char *regex_error;             /* why it did not compile, or why matching gave up */
    unsigned seen;                 /* the ways in which it has matched so far */
};

struct pattern pattern_new(const char *typed);
void pattern_cleanup(struct pattern *pattern);
/* `shown` is the name of the code's frame, so that any row's name can be pasted. */
unsigned pattern_try(struct pattern *pattern, const struct code *code, const char *shown);
bool pattern_needs_details(const struct pattern *pattern);

static inline enum pattern_match pattern_meaning(const struct pattern *pattern)
{
    return pattern->seen & MATCHES_EXACTLY ? MATCHES_EXACTLY : MATCHES_EXPRESSION;
}
