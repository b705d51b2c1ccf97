/* POSTs to one address: the only user of libcurl. TLS is always verified, and no redirect is followed. */
#pragma once

#include "cli/push/stores.h"

struct http;

/* Finds the store, if none is named. Any error is wrong usage, and does not quote the URL, which may hold a secret. */
struct error *http_open(const struct push_options *options, struct http **out);
void http_close(struct http *http);
DEFINE_CLEANUP(http, struct http *, http_close)

const char *http_url(const struct http *http);
/* The protocol of --store, or else the one that the URL suggests. */
const struct protocol *http_protocol(const struct http *http);
/* Fails if no whole reply came. The error's code is EPERM if trying again will not help. */
struct error *http_post(struct http *http, const struct buffer *body, struct reply *out);
/* Whether the text may repeat the credentials that were last sent. */
bool http_is_secret(const struct http *http, const char *text);
