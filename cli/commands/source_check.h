/* Decides whether a source file is the version that the samples ran. */
#pragma once

#include "cli/analysis/profile.h"
#include "cli/commands/source_file.h"

/* From the best to the worst. */
enum source_verdict {
    SOURCE_FITS,       /* or nothing speaks against it */
    SOURCE_FRESH_COPY, /* it is too new, but so is its folder, so its time tells nothing */
    SOURCE_NEWER_THAN_RUN,
    SOURCE_NEWER_THAN_BUILD,
    SOURCE_DIFFERS,
};

/* The worst verdict of all the builds that ran the frame's file. The profile must have its sources. */
enum source_verdict source_check(const struct source_file *file, const struct profile *profile,
                                 const struct profile_frame *frame);
