#include "cli/commands/output.h"

#include "cli/render/screen.h"

bool is_untrimmed_on_terminal(const struct request *request, const struct report_options *options)
{
    return !request->has_trim && options->format->is_for_terminal && screen_is_terminal();
}

void trim_for_terminal(struct request *request, const struct report_options *options)
{
    if (options->most_rows)
        request->trim.limit = options->most_rows;
    else if (!is_untrimmed_on_terminal(request, options))
        return;
    request->trim.min_percent = 0.5;
    request->trim.folds_long_chains = true;
    /* Every wait ends in the same long chain, which must not hide who waited. */
    request->query.wants_roles |= kind_has_waits(request->query.selection.kind);
}

struct error *output_render(const struct report_options *options, struct report *report)
{
    if (options->format->write != json_write_for_page) {
        report_separate_keys(report);
        buffer_put(&report->heading, report->advice ? report->advice : "");
    }
    report->most_rows = options->most_rows;
    if (options->screen) {
        options->format->write(report, options->screen);
        return NULL;
    }
    struct screen screen;
    screen_open(&screen, options->format->is_for_terminal && !options->no_pager);
    options->format->write(report, &screen);
    return screen_close(&screen);
}
