/* The options of `push`. fprofctl parses them to find wrong usage, and fprof-push acts on them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum store_type {
    STORE_PYROSCOPE,
    STORE_PARCA,
    STORE_OTLP,
    STORE_UNKNOWN, /* the URL must tell */
};

struct push_options {
    enum store_type store;
    const char *url, *tenant;
    const char *credentials, *ca_file, *cert_file, *key_file, *cursor, *config; /* paths */
    int64_t retry_for;
    bool follows;
};
