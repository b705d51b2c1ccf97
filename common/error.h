/*
 * Errors gather context on the way up and are printed once. A function that can fail returns NULL on success.
 *
 * A format for error_new or log_line reads "cause; fix", or only "cause". The first "; " of the format divides the two,
 * so one within an argument, such as a path or a function's name, is only text.
 */
#pragma once

#include <stdbool.h>

#include "common/cleanup.h"

struct error {
    int code;      /* an errno value, or 0 */
    char *cause;   /* what went wrong */
    char *fix;     /* what the user can do about it, or NULL */
    char *message; /* both, as they are printed */
};

#define ERROR_MAKER(format_at)                                                                                         \
    __attribute__((returns_nonnull, warn_unused_result, format(printf, format_at, format_at + 1)))

struct error *error_new(const char *format, ...) ERROR_MAKER(1);
/* Appends the text of errno. */
struct error *error_errno(const char *format, ...) ERROR_MAKER(1);
/* Puts "context: " in front. No error stays no error. */
struct error *error_wrap(struct error *error, const char *format, ...)
    __attribute__((warn_unused_result, format(printf, 2, 3)));
void error_free(struct error *error);
DEFINE_CLEANUP(error, struct error *, error_free)

#define TRY(call)                                                                                                      \
    do {                                                                                                               \
        struct error *failure_ = (call);                                                                               \
        if (failure_)                                                                                                  \
            return failure_;                                                                                           \
    } while (0)

/* Writes "program: message" to standard error as one line of plain text, whatever the message holds. */
void log_line(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Marks an error, if there is one, as saying only that the question was fine and has no answer in this data. */
static inline struct error *error_as_no_match(struct error *error)
{
    if (error)
        error->code = ENOMSG;
    return error;
}

struct buffer;
/* Lines then go there, each ended by a newline and without the program's name. NULL ends that. For one thread only. */
void log_capture(struct buffer *lines);
/* The same, but each line has only its cause. It is for readers who could not apply the fix. */
void log_capture_causes(struct buffer *lines);
/* While it is set, lines are dropped, wherever they would go. */
void log_mute(bool is_muted);
/* Logs and frees the error, if there is one. Returns the exit status that goes with it: 0 or 1. */
int error_report(struct error *error);
