/* A file of `name = value` lines. A comment starts with `#` or `;`, first on a line or after a space. */
#pragma once

#include <stdio.h>

#include "common/error.h"

typedef struct error *setting_handler(void *context, const char *name, const char *value);

/* Stops at the first mistake, and puts the path and the line's number in front of it. */
struct error *settings_file_read(FILE *file, const char *path, setting_handler *handler, void *context);
