/* Files that people may give to -i, and that fprof does not read: what each is, and what to do with it. */
#pragma once

#include "common/error.h"
#include "common/reader.h"

/* Fails if the file is of such a format. Ask this first, as some would pass for folded stacks. */
struct error *refuse_unread_format(struct reader bytes, const char *path);
/* For a file that no reader recognises and that has a NUL byte. */
struct error *explain_binary_file(struct reader bytes, const char *path);
