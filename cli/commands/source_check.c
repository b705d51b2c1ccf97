#include "cli/commands/source_check.h"

#include <byteswap.h>
#include <sys/param.h>

#include "cli/commands/function_starts.h"

static enum source_verdict compare(const struct source_file *file, const struct sampled_source *sampled,
                                   enum function_starts starts, bool is_interpreted)
{
    /* The GNU assembler writes the digest backwards. */
    if (sampled->md5)
        return sampled->md5 == file->md5.first || sampled->md5 == bswap_64(file->md5.last) ? SOURCE_FITS
                                                                                           : SOURCE_DIFFERS;
    /* A native function may go by an alias, which its first line does not have. */
    if (starts == STARTS_MOVED && is_interpreted)
        return SOURCE_MOVED;
    if (file->modified <= sampled->written_by)
        return SOURCE_FITS;
    bool is_fresh_copy = file->folder_made > sampled->written_by;
    bool may_have_run = is_fresh_copy || (!sampled->is_built && file->modified <= sampled->first_sample);
    if (starts == STARTS_UNKNOWN ? is_fresh_copy && file->is_in_given_folder : starts == STARTS_KEPT && may_have_run)
        return SOURCE_MAY_FIT;
    return sampled->is_built ? SOURCE_NEWER_THAN_BUILD : SOURCE_NEWER_THAN_RUN;
}

enum source_verdict source_check(const struct source_file *file, const struct profile *profile,
                                 const struct profile_frame *frame)
{
    enum source_verdict worst = SOURCE_FITS;
    enum function_starts starts = function_starts_check(file, profile, frame->file);
    bool is_known = false;
    vector_each (sampled, &profile->sources) {
        if (strcmp(sampled->path, frame->file) != 0 || (*frame->module && strcmp(sampled->module, frame->module) != 0))
            continue;
        enum source_verdict verdict = compare(file, sampled, starts, frame->origin == ORIGIN_INTERPRETED);
        worst = MAX(worst, verdict);
        is_known = true;
    }
    /* Another profiler's file tells only when it was taken, if that. */
    const struct coverage *coverage = &profile->coverage;
    if (is_known || !coverage_has_window(coverage) || coverage->has_own_clock)
        return worst;
    return compare(file, &(struct sampled_source){.written_by = coverage->window.since}, starts, false);
}
