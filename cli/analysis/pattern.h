/* A pattern is an exact name if any code has that name, and otherwise a regular expression. */
#pragma once

#include "cli/analysis/grouping.h"

enum pattern_subject {
    SUBJECT_FUNCTION,
    SUBJECT_MODULE,
    SUBJECT_FILE,
    SUBJECT_NAMESPACE,
};

/* Which it is shows only once every input has been read, so code is tried both ways. */
enum pattern_match {
    MATCHES_EXACTLY = 1,
    MATCHES_EXPRESSION = 2,
};

struct pattern {
    const char *typed, *text; /* with and without its prefix */
    enum pattern_subject subject;
    struct expression *expression; /* NULL if it is not a valid one, as `operator[]` is not */
    char *regex_error;             /* then why not; or why matching gave up */
    unsigned seen;                 /* the matches so far */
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
