/*
 * The servers that `push` sends to. In this folder they are called stores, after the option --store; in schema/, a
 * store is fprof's own database. To add one, define its protocol in a file of its own, list it in stores.c, and give it
 * a name in cli/commands/push.c.
 */
#pragma once

#include "cli/analysis/query.h"
#include "cli/commands/push.h"
#include "cli/push/label_budget.h"

#define CLIENT_CERTIFICATE_ADVICE "if the store wants a client certificate, give one that it trusts with --cert-file"

enum {
    /* By default it cuts the leaf end off a deeper stack, which gives its time to the wrong function. */
    PYROSCOPE_DEPTH_MAX = 1000,
};

/* What one request is made from. The stacks are in order of group. */
struct payload {
    const struct profile *profile;
    const struct query *query;
    struct rows stacks;
    uint64_t salt;                     /* tells apart batches of one slot that look alike */
    const struct label_budget *budget; /* or NULL */
    const char *service;               /* that of the first stack, or "" */
    uint32_t depth_max;                /* the most frames that the store keeps of a stack; 0 for all */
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
    const char *advice;   /* or NULL */
};

enum verdict {
    ACCEPTED,
    REFUSED, /* sending it again would not help */
    TOO_LARGE,
    THROTTLED,
    UNAVAILABLE,
    UNCLEAR,     /* the fault may be the store's or the data's */
    MISDIRECTED, /* the URL or the credentials are wrong */
};

struct protocol {
    const char *path;
    const char *const *headers; /* ends with NULL */
    bool has_one_service;       /* in a request */
    void (*encode)(const struct payload *payload, struct message *out);
    /*
     * Set if the protocol forbids repeating a request that was MISDIRECTED. Requests with no data then find out when
     * the URL or the credentials work again.
     */
    void (*encode_probe)(struct message *out);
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

/* Helpers for the protocols' files. */

/* Judges a reply by its HTTP status. Unless the data was accepted, the body becomes the reason. */
enum verdict verdict_of_status(struct reply *reply);
/* Finds the last header of that name, or returns NULL. The value is not cut at the end of its line. */
const char *header_value(const char *lines, const char *name);
void reply_cleanup(struct reply *reply);
