#include "cli/push/stores.h"

#include <strings.h>

#include "common/text.h"

const struct store stores[STORE_UNKNOWN] = {
    [STORE_PYROSCOPE] = {"4040", &pyroscope_protocol},
    [STORE_PARCA] = {"7070", &parca_protocol},
    [STORE_OTLP] = {"4318", &otlp_protocol},
};

const struct store *store_guess(const char *url, const char *port)
{
    for (const struct store *store = stores; store < stores + COUNT_OF(stores); store++)
        if (text_ends_with(url, store->protocol->path))
            return store;
    for (const struct store *store = stores; store < stores + COUNT_OF(stores); store++)
        if (!strcmp(port, store->port))
            return store;
    return stores;
}

const char *header_value(const char *lines, const char *name)
{
    const char *value = NULL;
    size_t length = strlen(name);
    for (const char *line = lines; *line; line += strcspn(line, "\n"), line += *line == '\n')
        if (!strncasecmp(line, name, length) && line[length] == ':')
            value = line + length + 1 + strspn(line + length + 1, " ");
    return value;
}

enum verdict verdict_of_status(struct reply *reply)
{
    const char *type = header_value(buffer_text(&reply->headers), "content-type");
    bool is_page = type && text_starts_with(type, "text/html");
    /* A user interface, a login page or a proxy's default route answers 200 to anything. */
    bool is_from_store =
        type && (text_starts_with(type, "application/proto") || text_starts_with(type, "application/x-protobuf") ||
                 text_starts_with(type, "application/grpc"));
    if (reply->status / 100 == 2 && is_from_store)
        return ACCEPTED;
    buffer_put(&reply->reason, is_page                    ? "a web page"
                               : reply->status / 100 == 2 ? "a reply that is not protobuf"
                                                          : buffer_text(&reply->body));
    switch (reply->status) {
    case 400: /* also the answer of a TLS port to plain HTTP, and nginx's to a client that it cannot verify */
        if (is_page && strstr(buffer_text(&reply->body), "SSL certificate"))
            reply->advice = CLIENT_CERTIFICATE_ADVICE;
        return reply->advice || strstr(buffer_text(&reply->body), "HTTPS") ? MISDIRECTED : is_page ? UNCLEAR : REFUSED;
    case 409:
    case 412:
        return UNCLEAR;
    case 422:
        return REFUSED;
    case 413:
        return TOO_LARGE;
    case 429:
        return THROTTLED;
    case 408:
    case 499: /* Connect's `canceled` */
    case 502:
    case 503:
    case 504:
        return UNAVAILABLE;
    default:
        return reply->status < 500 || reply->status == 501 ? MISDIRECTED : UNCLEAR;
    }
}

void reply_cleanup(struct reply *reply)
{
    vector_free(&reply->headers);
    vector_free(&reply->body);
    vector_free(&reply->reason);
}
