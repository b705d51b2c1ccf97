/* The command that shows a finding's evidence. */
#pragma once

#include "cli/why/finding.h"

struct evidence_option {
    const char *name, *value; /* the value is NULL if the option takes none */
};

struct evidence {
    const char *verb;
    VECTOR(struct evidence_option) options;
    struct string_pool texts;
};

void evidence_make(struct evidence *evidence, const struct finding *finding, bool names_host);
void evidence_cleanup(struct evidence *evidence);
/* The same, ready to paste into a shell. */
void finding_append_command(struct buffer *out, const struct finding *finding, bool names_host);
