#include "cli/push/http.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <curl/curl.h>
#include <sys/param.h>

#include "cli/push/stop.h"
#include "common/text.h"

#define STOP_GRACE (5 * SECOND)
#define BEARER "Bearer "

enum {
    CONNECT_SECONDS = 10,
    REQUEST_SECONDS = 60,
    REPLY_MAX = 16 << 20,
    CREDENTIALS_MAX = 8192,
};

struct http {
    const struct push_options *options;
    const struct protocol *protocol;
    CURL *curl;
    char *url;
    struct curl_slist *headers;
    char credentials[CREDENTIALS_MAX + 1];
    const char *secret; /* the password or token in them */
    char failure[CURL_ERROR_SIZE];
    int64_t stop_asked;
};

DEFINE_CLEANUP(url, CURLU *, curl_url_cleanup)
DEFINE_CLEANUP(curl_text, char *, curl_free)

static char *url_part(CURLU *url, CURLUPart part)
{
    char *text = NULL;
    curl_url_get(url, part, &text, 0);
    return text;
}

static bool has_part(CURLU *url, CURLUPart part)
{
    scoped(curl_text) char *text = url_part(url, part);
    return text;
}

static bool is_loopback(CURLU *url)
{
    scoped(curl_text) char *host = url_part(url, CURLUPART_HOST);
    struct in_addr address;
    return !strcmp(host, "localhost") || !strcmp(host, "[::1]") ||
           (inet_pton(AF_INET, host, &address) == 1 && ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET);
}

static struct error *parse_url(const struct push_options *options, CURLU *url)
{
    bool is_plain = text_starts_with(options->url, "http://");
    if ((!is_plain && !text_starts_with(options->url, "https://")) || curl_url_set(url, CURLUPART_URL, options->url, 0))
        return error_new("that is no URL of a store; write it like https://profiles.example.com:4040");
    if (has_part(url, CURLUPART_USER) || has_part(url, CURLUPART_PASSWORD))
        return error_new("anyone here can see a password in a URL; put USER:PASSWORD in a file, for --credentials");
    if (has_part(url, CURLUPART_QUERY) || has_part(url, CURLUPART_FRAGMENT))
        return error_new("the URL cannot have a part after ? or #; a token goes in a file, for --credentials");
    if (is_plain && options->credentials && !is_loopback(url))
        return error_new("http:// would show the credentials to the network; use https://");
    if (is_plain && (options->ca_file || options->cert_file))
        return error_new("--%s does nothing for http://; use https://", options->ca_file ? "ca-file" : "cert-file");
    return NULL;
}

static struct error *choose_address(struct http *http, const struct push_options *options)
{
    scoped(url) CURLU *url = curl_url();
    TRY(parse_url(options, url));
    scoped(curl_text) char *port = url_part(url, CURLUPART_PORT);
    scoped(memory) char *base = xstrdup(options->url);
    while (text_ends_with(base, "/"))
        base[strlen(base) - 1] = 0;
    const struct store *store =
        options->store == STORE_UNKNOWN ? store_guess(base, port ? port : "") : &stores[options->store];
    http->protocol = store->protocol;
    const char *path = http->protocol->path;
    http->url = xasprintf("%s%s", base, text_ends_with(base, path) ? "" : path);
    curl_easy_setopt(http->curl, CURLOPT_URL, http->url);
    if (is_loopback(url))
        curl_easy_setopt(http->curl, CURLOPT_NOPROXY, "*");
    return NULL;
}

static bool is_printable(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (iscntrl((unsigned char)text[i]))
            return false;
    return length;
}

/* The file is read for each request, so that the credentials can be changed while push runs. */
static struct error *read_credentials(struct http *http)
{
    const char *path = http->options->credentials;
    char *text = http->credentials;
    scoped(file) FILE *file = fopen(path, "re");
    size_t length = file ? fread(text, 1, CREDENTIALS_MAX, file) : 0;
    if (!file || ferror(file))
        return error_errno("cannot read the file of --credentials");
    bool is_whole = length < CREDENTIALS_MAX;
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    text[length] = 0;
    http->secret = NULL;
    if (!is_whole || !is_printable(text, length))
        return error_new("%s must have one line: USER:PASSWORD, or Bearer TOKEN", path);
    const char *colon = strchr(text, ':');
    bool says_bearer = text_starts_with(text, BEARER), is_basic = colon && !says_bearer;
    http->secret = says_bearer ? text + strlen(BEARER) : is_basic && colon[1] ? colon + 1 : text;
    curl_easy_setopt(http->curl, CURLOPT_HTTPAUTH, is_basic ? CURLAUTH_BASIC : CURLAUTH_BEARER);
    curl_easy_setopt(http->curl, CURLOPT_USERPWD, is_basic ? text : NULL);
    curl_easy_setopt(http->curl, CURLOPT_XOAUTH2_BEARER, is_basic ? NULL : http->secret);
    return NULL;
}

/* Whether some word has the shape of the credentials as Basic authentication sends them. */
static bool may_hold_encoded(const char *text, size_t length)
{
    static const char base64[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (; *text; text += *text != 0) {
        size_t run = strspn(text, base64);
        text += run;
        if (run == (length * 4 + 2) / 3 && (*text == '=') == (length % 3 != 0))
            return true;
    }
    return false;
}

bool http_is_secret(const struct http *http, const char *text)
{
    return http->secret && (strstr(text, http->secret) || may_hold_encoded(text, strlen(http->credentials)) ||
                            strcasestr(text, "Basic ") || strcasestr(text, BEARER));
}

static struct error *set_headers(struct http *http)
{
    const struct push_options *options = http->options;
    http->headers = curl_slist_append(NULL, "Expect:");
    for (const char *const *header = http->protocol->headers; *header; header++)
        http->headers = curl_slist_append(http->headers, *header);
    if (options->tenant) {
        if (!is_printable(options->tenant, strlen(options->tenant)))
            return error_new("--tenant has a control character; leave it out");
        scoped(memory) char *header = xasprintf("X-Scope-OrgID: %s", options->tenant);
        http->headers = curl_slist_append(http->headers, header);
    }
    curl_easy_setopt(http->curl, CURLOPT_HTTPHEADER, http->headers);
    return NULL;
}

static size_t keep_bytes(char *bytes, size_t size, size_t count, void *context)
{
    struct buffer *out = context;
    if (out->count + size * count > REPLY_MAX)
        return 0;
    buffer_append(out, bytes, size * count);
    return size * count;
}

static int has_waited_enough(void *context, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
    (void)a, (void)b, (void)c, (void)d;
    struct http *http = context;
    if (!http->stop_asked && stop_is_asked())
        http->stop_asked = clock_now(CLOCK_MONOTONIC);
    return http->stop_asked && clock_now(CLOCK_MONOTONIC) - http->stop_asked > STOP_GRACE;
}

static void set_transfer(struct http *http)
{
    CURL *curl = http->curl;
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "fprof/" FPROF_VERSION);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)REQUEST_SECONDS);
    curl_easy_setopt(curl, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, http->failure);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_bytes);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, keep_bytes);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, has_waited_enough);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, http);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    if (http->options->ca_file) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, http->options->ca_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
    curl_easy_setopt(curl, CURLOPT_SSLCERT, http->options->cert_file);
    curl_easy_setopt(curl, CURLOPT_SSLKEY, http->options->key_file);
}

static struct error *check_tls_files(const struct push_options *options)
{
    if (options->key_file && !options->cert_file)
        return error_new("--key-file needs the certificate too; give --cert-file");
    const char *const paths[] = {options->ca_file, options->cert_file, options->key_file};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (paths[i] && access(paths[i], R_OK))
            return error_errno("cannot read %s", paths[i]);
    return NULL;
}

struct error *http_open(const struct push_options *options, struct http **out)
{
    scoped(http) struct http *http = xcalloc(1, sizeof(*http));
    http->options = options;
    if (curl_global_init(CURL_GLOBAL_DEFAULT) || !(http->curl = curl_easy_init()))
        return error_new("cannot start libcurl");
    TRY(choose_address(http, options));
    TRY(set_headers(http));
    TRY(check_tls_files(options));
    if (options->credentials)
        TRY(read_credentials(http));
    set_transfer(http);
    *out = take(&http);
    return NULL;
}

void http_close(struct http *http)
{
    curl_easy_cleanup(http->curl);
    curl_slist_free_all(http->headers);
    curl_global_cleanup();
    free(http->url);
    free(http);
}

const struct protocol *http_protocol(const struct http *http)
{
    return http->protocol;
}

const char *http_url(const struct http *http)
{
    return http->url;
}

static struct error *lasting_failure(const char *cause, const char *advice)
{
    struct error *error = error_new("%s; %s", cause, advice);
    error->code = EPERM;
    return error;
}

static struct error *explain_failure(const struct http *http, CURLcode code)
{
    const char *cause = *http->failure ? http->failure : curl_easy_strerror(code);
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
        return lasting_failure(cause, "check the URL, or give the certificate's issuer with --ca-file");
    /* With GnuTLS, libcurl has no code of its own for this. */
    if (code == CURLE_SSL_CERTPROBLEM || strstr(cause, "error reading X.509"))
        return lasting_failure(cause, "--cert-file and --key-file must be a pair, in PEM and with no passphrase");
    /* A server that wants another certificate hangs up, often before its alert can be read. So may one that is busy. */
    bool has_hung_up = code == CURLE_SSL_CONNECT_ERROR || code == CURLE_SEND_ERROR || code == CURLE_RECV_ERROR ||
                       code == CURLE_GOT_NOTHING;
    if (has_hung_up && text_starts_with(http->url, "https://"))
        return error_new("%s; " CLIENT_CERTIFICATE_ADVICE, cause);
    return error_new("%s", cause);
}

struct error *http_post(struct http *http, const struct buffer *body, struct reply *out)
{
    if (http->options->credentials)
        TRY(read_credentials(http));
    CURL *curl = http->curl;
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, (const char *)body->at);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, (long)body->count);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &out->body);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, &out->headers);
    CURLcode code = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &out->status);
    /* A server that refuses a request may hang up before it has all of it. */
    if (code && out->status / 100 != 4)
        return explain_failure(http, code);
    curl_off_t seconds = 0;
    curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &seconds);
    out->retry_after = MIN(MAX(seconds, 0), DAY / SECOND) * SECOND;
    return NULL;
}
