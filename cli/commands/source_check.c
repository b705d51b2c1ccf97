#include "cli/commands/source_check.h"

#include <byteswap.h>
#include <sys/param.h>

static enum source_verdict compare(const struct source_file *file, const struct sampled_source *sampled)
{
    /* The GNU assembler writes the digest backwards. */
    if (sampled->md5)
        return sampled->md5 == file->md5.first || sampled->md5 == bswap_64(file->md5.last) ? SOURCE_FITS
                                                                                           : SOURCE_DIFFERS;
    if (file->modified <= sampled->written_by)
        return SOURCE_FITS;
    if (file->copied > sampled->written_by)
        return SOURCE_FRESH_COPY;
    return sampled->is_built ? SOURCE_NEWER_THAN_BUILD : SOURCE_NEWER_THAN_RUN;
}

enum source_verdict source_check(const struct source_file *file, const struct profile *profile,
                                 const struct profile_frame *frame)
{
    enum source_verdict worst = SOURCE_FITS;
    bool is_known = false;
    vector_each (sampled, &profile->sources) {
        if (strcmp(sampled->path, frame->file) != 0 || (*frame->module && strcmp(sampled->module, frame->module) != 0))
            continue;
        enum source_verdict verdict = compare(file, sampled);
        worst = MAX(worst, verdict);
        is_known = true;
    }
    /* Another profiler's file tells only when it was taken, if that. */
    const struct coverage *coverage = &profile->coverage;
    if (is_known || !coverage_has_window(coverage) || coverage->has_own_clock)
        return worst;
    return compare(file, &(struct sampled_source){.written_by = coverage->window.since});
}
