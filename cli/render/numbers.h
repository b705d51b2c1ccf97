/* Numbers as text, without the cost of printf. */
#pragma once

#include "cli/render/report.h"

/* For programs: every digit. */
void number_append_exact(struct buffer *out, enum cell_type type, int64_t number);
/* For people: `12,345`, `1.25s`, `33.3%`. */
void number_append(struct buffer *out, enum cell_type type, int64_t number);
/* `1.5 MiB`. */
void size_append(struct buffer *out, uint64_t bytes);

/* In millionths. */
static inline int64_t share_of(double part, double whole)
{
    return part <= 0 || whole <= 0 ? 0 : part >= whole ? WHOLE_SHARE : (int64_t)(part / whole * WHOLE_SHARE);
}
