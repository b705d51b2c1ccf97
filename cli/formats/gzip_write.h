#pragma once

#include "common/buffer.h"

void gzip_append(struct buffer *out, const void *bytes, size_t size);
