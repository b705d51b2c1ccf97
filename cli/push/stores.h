/*
 * The fleet stores. To add one, define its protocol in a file of its own, list it in stores.c, and give it a name in
 * cli/commands/push.c.
 */
#pragma once

#include "cli/analysis/query.h"
#include "cli/commands/push.h"

/* Rows that are in order of group. */
struct payload {
    const struct profile *profile;
    const struct query *query;
    struct rows stacks;
    uint64_t salt; /* tells apart batches of one slot that look alike */
};

struct message {
    struct buffer body;
    size_t size; /* before compression */
};

struct reply {
    long status;
    struct buffer headers, body;
    int64_t retry_after;
    struct buffer reason; /* the store's own words */
};

enum verdict {
    ACCEPTED,
    REFUSED, /* for good */
    TOO_LARGE,
    THROTTLED,
    UNAVAILABLE,
    UNCLEAR,     /* the fault may be the store's or the data's */
    MISDIRECTED, /* the URL or the credentials are wrong */
};

struct protocol {
    const char *path;
    const char *const *headers; /* ends with NULL */
    void (*encode)(const struct payload *payload, struct message *out);
    /* Sets the reply's reason. */
    enum verdict (*judge)(struct reply *reply);
};

extern const struct protocol pyroscope_protocol, parca_protocol, otlp_protocol;

struct store {
    const char *port; /* its usual one */
    const struct protocol *protocol;
};

/* The first is the default. */
extern const struct store stores[STORE_UNKNOWN];

const struct store *store_guess(const char *url, const char *port);

/* For the protocols. */

/* By HTTP's own rules. Unless the data was taken, the reason is the body. */
enum verdict verdict_of_status(struct reply *reply);
/* The text after `name: ` in the last such line, up to the end of the lines; or NULL. */
const char *header_value(const char *lines, const char *name);
void reply_cleanup(struct reply *reply);
