#pragma once

#include "daemon/helpers/calls/opener.h"

/* The vDSO as a file. Every 64-bit process has the same one as we do. */
struct error *vdso_open(struct opened_file *out);
