/* Decides whether a source file is the version that the samples ran. */
#pragma once

#include "cli/analysis/profile.h"
#include "cli/commands/source_file.h"

/* From the best to the worst. */
enum source_verdict {
    SOURCE_FITS,    /* or nothing speaks against it */
    SOURCE_MAY_FIT, /* it is too new, but it is a fresh copy, or its process may have read it late */
    SOURCE_NEWER_THAN_RUN,
    SOURCE_NEWER_THAN_BUILD,
    SOURCE_MOVED,   /* its functions start on other lines */
    SOURCE_DIFFERS, /* by its checksum */
};

/* The worst verdict of all the builds that ran the frame's file. The profile must have its sources. */
enum source_verdict source_check(const struct source_file *file, const struct profile *profile,
                                 const struct profile_frame *frame);
