/*
 * The archive's libraries look for their data where Debian keeps it. This library is loaded in front of them, and
 * sends them to the machine's own certificate authorities, and to the archive's locale and terminal descriptions.
 */
#include <curl/curl.h>
#include <curses.h>
#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <locale.h>
#include <stdlib.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))
#define NEXT(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

/* Sets the variable to a folder that is beside this library's. False if the user has set it. */
static bool point_at_folder(const char *variable, const char *folder)
{
    Dl_info library;
    if (getenv(variable) || !dladdr((void *)point_at_folder, &library))
        return false;
    char own[PATH_MAX], path[PATH_MAX];
    snprintf(own, sizeof(own), "%s", library.dli_fname);
    snprintf(path, sizeof(path), "%s/../%s", dirname(own), folder);
    return !setenv(variable, path, true);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

EXPORTED char *setlocale(int category, const char *name)
{
    bool is_set = name && point_at_folder("LOCPATH", "locale");
    char *result = NEXT(setlocale)(category, name);
    if (is_set)
        unsetenv("LOCPATH"); /* a recorded command must not inherit it */
    return result;
}

EXPORTED SCREEN *newterm(const char *type, FILE *output, FILE *input)
{
    point_at_folder("TERMINFO_DIRS", "terminfo");
    return NEXT(newterm)(type, output, input);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

EXPORTED CURL *curl_easy_init(void)
{
    static const char *const bundles[] = {
        "/etc/ssl/certs/ca-certificates.crt", /* Debian, Alpine, Arch */
        "/etc/pki/tls/certs/ca-bundle.crt",   /* Red Hat, Amazon Linux */
        "/etc/ssl/ca-bundle.pem",             /* SUSE */
        NULL,
    };
    const char *const *bundle = bundles;
    while (*bundle && access(*bundle, R_OK))
        bundle++;
    CURL *curl = NEXT(curl_easy_init)();
    if (curl && *bundle)
        NEXT(curl_easy_setopt)(curl, CURLOPT_CAINFO, *bundle);
    return curl;
}
