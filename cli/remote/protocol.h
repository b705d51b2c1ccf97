/*
 * What fprofctl and a host's `fprofctl serve` say to each other. The host sends its greeting, and then answers each
 * question in turn. A message is its size in 8 bytes, and then its bytes.
 */
#pragma once

#include "cli/analysis/rows.h"
#include "schema/upkeep/excerpt.h"

/* A byte with the version follows it. Raise that when a message changes, or the way in which a scan chooses tiers. */
#define GREETING "\177fprof serves\n"

enum {
    PROTOCOL_VERSION = 1,
    QUESTION_SIZE_MAX = 4 << 20,
    ANSWER_SIZE_MAX = 1 << 30, /* packed or not */
};
#define ANSWER_SIZE_TEXT "1 GB"

/* A question that wants none of these gets an excerpt with only what every excerpt has. */
enum wanted {
    WANTS_SCAN = 1 << 0,
    WANTS_PARTS = 1 << 1,
    WANTS_METRICS = 1 << 2,
    WANTS_EVENTS = 1 << 3,
    /* These get no excerpt. */
    WANTS_KEYS = 1 << 4,   /* the keys of labels, until `key` is among them, each with a NUL after it */
    WANTS_OUTPUT = 1 << 5, /* of the command in `words` */
};

/* As in struct store_query. */
enum scan_trait {
    SCAN_NEEDS_SAMPLES = 1 << 0,
    SCAN_MAY_BE_COARSE = 1 << 1,
    SCAN_TAKES_SUMMARIES = 1 << 2,
    SCAN_JOINS_OWNERS = 1 << 3,
    SCAN_SELECTS_OWNERS = 1 << 4,
    SCAN_OF_LATEST = 1 << 5,   /* it reads only each process's latest profile, wherever in the window that is */
    SCAN_IS_COMPARED = 1 << 6, /* as in struct query */
};

struct words {
    VECTOR_FIELDS(const char *);
};

struct host_question {
    unsigned wanted;
    struct kind_names kinds;
    struct window window;
    struct conditions conditions;
    unsigned traits;
    enum excerpt_names names;
    struct trim trim;     /* with NAMES_READ: that of the `flat` whose rows need names */
    unsigned steps;       /* of a scan, or else of metrics */
    int64_t longest_slot; /* of metrics */
    struct history_parts parts;
    const char *key;
    const char *zone; /* in which the host reads and writes times */
    struct words words;
};

void host_question_pack(const struct host_question *question, struct buffer *out);
/* Its texts point into the bytes. False if those are malformed. */
bool host_question_unpack(struct reader in, struct host_question *out);
/* Only for one that was unpacked. */
void host_question_cleanup(struct host_question *question);

struct host_answer {
    const char *failure; /* "" if there is none */
    const char *notes;   /* lines for standard error */
    bool needs_prompt;   /* it failed, but might succeed if ssh could ask the user */
    bool has_writer;     /* an fprofd runs there */
    uint8_t status;      /* of a command */
    struct reader content;
};

/* Compresses the content. */
void host_answer_pack(const struct host_answer *answer, struct buffer *out);
/* The texts point into the bytes, and the content goes into `content`. */
struct error *host_answer_unpack(struct reader in, struct host_answer *out, struct buffer *content);

/* These two wait, and are false if the other end has gone or the message is too large. */
bool message_write(int fd, const struct buffer *message);
bool message_read(int fd, size_t size_max, struct buffer *out);
