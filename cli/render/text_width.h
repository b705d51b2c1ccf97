/* Measures and shortens plain text (see common/text.h) in terminal columns. Needs a UTF-8 LC_CTYPE. */
#pragma once

#include "common/buffer.h"

size_t text_width(const char *text);
/* Appends the text with its middle replaced by an ellipsis if it is too wide, and returns the width taken. */
size_t text_append_fitted(struct buffer *out, const char *text, size_t width);
