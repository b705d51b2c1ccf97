#include <ctype.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "cli/commands/options.h"
#include "common/time_text.h"

enum {
    RECORD_FREQUENCY = 999
};

#define CHOICES(table) table, sizeof(*(table))

static const char *const sort_keys[] = {[SORT_SELF] = "self", [SORT_TOTAL] = "total", NULL};

const char *choice_name(struct choices choices, size_t index)
{
    return *(const char *const *)((const char *)choices.rows + index * choices.row_size);
}

void choices_append(struct buffer *out, struct choices choices)
{
    for (size_t i = 0; choice_name(choices, i); i++)
        buffer_printf(out, "%s%s", !i ? "" : choice_name(choices, i + 1) ? ", " : " or ", choice_name(choices, i));
}

static struct error *choose(struct choices choices, const char *name, size_t *index)
{
    for (size_t i = 0; choice_name(choices, i); i++) {
        if (!strcmp(choice_name(choices, i), name)) {
            *index = i;
            return NULL;
        }
    }
    scoped(vector) struct buffer names = {0};
    choices_append(&names, choices);
    return error_new("'%s' is unknown; use %s", name, buffer_text(&names));
}

static struct error *parse_number(const char *text, uint64_t least, uint64_t *out)
{
    char *end;
    *out = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || *out < least || *out > UINT32_MAX)
        return error_new("'%s' will not do; give a whole number from %" PRIu64 " to %" PRIu32, text, least, UINT32_MAX);
    return NULL;
}

#define PARSER(name)                                                                                                   \
    static struct error *name(struct request *request, const struct command_option *option __attribute__((unused)),    \
                              const char *value __attribute__((unused)))

PARSER(add_input)
{
    /* Overlapping wildcards must not count a file twice. */
    struct stat file, other;
    vector_each (earlier, &request->inputs)
        if (!stat(value, &file) && !stat(*earlier, &other) && file.st_dev == other.st_dev &&
            file.st_ino == other.st_ino)
            return NULL;
    vector_push(&request->inputs, value);
    return NULL;
}

/* The option has its selector's name. */
PARSER(add_condition)
{
    size_t index = 0;
    TRY(choose((struct choices){CHOICES(selectors)}, option->name, &index));
    uint64_t number;
    scoped(error) struct error *not_a_number = parse_number(value, 0, &number);
    if (not_a_number && selectors[index].needs_number)
        return error_new("'%s' is not an ID; give a number, or select by name with --comm", value);
    vector_push(&request->query.selection.conditions,
                {&selectors[index], value, not_a_number ? NOT_A_NUMBER : (int64_t)number});
    return NULL;
}

PARSER(set_kind)
{
    size_t index = 0;
    TRY(choose(option->choices, value, &index));
    request->query.selection.kind = &kinds[index];
    return NULL;
}

PARSER(set_grouping)
{
    size_t index = 0;
    TRY(choose(option->choices, value, &index));
    request->query.grouping = &groupings[index];
    request->has_grouping = true;
    return NULL;
}

PARSER(set_splits)
{
    struct split_list *list = &request->query.splits;
    request->has_split = option;
    list->count = 0;
    if (!strcmp(value, "none"))
        return NULL;
    scoped(memory) char *names = xstrdup(value);
    for (char *rest = names; rest;) {
        size_t index = 0;
        TRY(choose((struct choices){CHOICES(splits)}, strsep(&rest, ","), &index));
        vector_each (earlier, list)
            if (*earlier == &splits[index])
                return error_new("'%s' is there twice; name it once", splits[index].name);
        vector_push(list, &splits[index]);
    }
    return NULL;
}

/* The option has its filter's name. */
PARSER(add_filter)
{
    size_t kind = 0;
    TRY(choose((struct choices){CHOICES(filter_names)}, option->name, &kind));
    if (kind == FILTER_AROUND && value[0] == '#' && isdigit((unsigned char)value[1]))
        return request->query.filters.around_row
                   ? error_new("only one row can be given by number; give the others' names")
                   : parse_number(value + 1, 1, &request->query.filters.around_row);
    return filters_add(&request->query.filters, (enum filter_kind)kind, value);
}

PARSER(set_levels)
{
    char *colon, *end;
    long from = strtol(value, &colon, 10), to = strtol(colon + (*colon == ':'), &end, 10);
    if (*colon != ':' || *end || from > 0 || to < 0 || from < -INT32_MAX || to > INT32_MAX)
        return error_new("'%s' is not a range around 0; write -2:1 for two callers and one callee", value);
    /* An open end reaches all the way. */
    request->query.filters.callers = colon == value ? INT32_MAX : (int32_t)-from;
    request->query.filters.callees = end == colon + 1 ? INT32_MAX : (int32_t)to;
    request->has_levels = true;
    return NULL;
}

#define SWITCH(name, field)                                                                                            \
    PARSER(name)                                                                                                       \
    {                                                                                                                  \
        request->field = true;                                                                                         \
        return NULL;                                                                                                   \
    }
SWITCH(set_fine, wants_fine)
SWITCH(set_no_inline, query.filters.no_inline)
SWITCH(set_no_kernel, query.filters.no_kernel)
SWITCH(set_no_native, query.filters.no_native)
SWITCH(set_invert, query.filters.invert)
SWITCH(set_collapse, trim.collapses)
SWITCH(set_normalize, diff.normalizes)
SWITCH(set_absolute, diff.is_absolute)
SWITCH(set_diff_tree, diff.is_tree)
SWITCH(set_follow, push.follows)
SWITCH(set_no_pager, no_pager)
SWITCH(set_exact, record.is_exact)
SWITCH(set_addresses, lookup.takes_addresses)
SWITCH(set_help, wants_help)

#define TEXT_OPTION(name, field)                                                                                       \
    PARSER(name)                                                                                                       \
    {                                                                                                                  \
        request->field = value;                                                                                        \
        return NULL;                                                                                                   \
    }
TEXT_OPTION(set_base_since, diff.since)
TEXT_OPTION(set_base_until, diff.until)
TEXT_OPTION(set_cursor, push.cursor)
TEXT_OPTION(set_credentials, push.credentials)
TEXT_OPTION(set_tenant, push.tenant)
TEXT_OPTION(set_ca_file, push.ca_file)
TEXT_OPTION(set_config, push.config)
TEXT_OPTION(set_since, since)
TEXT_OPTION(set_until, until)
TEXT_OPTION(set_event, query.event)
TEXT_OPTION(set_output, output)

PARSER(set_store)
{
    size_t index = 0;
    TRY(choose(option->choices, value, &index));
    request->push.store = &stores[index];
    return NULL;
}

PARSER(set_retry_for)
{
    return duration_parse(value, &request->push.retry_for);
}

PARSER(add_base)
{
    vector_push(&request->diff.inputs, value);
    return NULL;
}

PARSER(set_base_pid)
{
    request->diff.pid = value;
    return parse_number(value, 0, &(uint64_t){0});
}

PARSER(set_ago)
{
    return duration_parse(value, &request->diff.ago);
}

PARSER(set_sort)
{
    size_t index = 0;
    TRY(choose(option->choices, value, &index));
    request->trim.sort = (enum sort_key)index;
    request->has_sort = true;
    return NULL;
}

PARSER(set_limit)
{
    request->has_trim = true;
    return parse_number(value, 1, &request->trim.limit);
}

PARSER(set_max_depth)
{
    return parse_number(value, 1, &request->trim.max_depth);
}

PARSER(set_min_count)
{
    request->has_trim = true;
    return parse_number(value, 0, &request->trim.min_count);
}

PARSER(set_min_percent)
{
    char *end;
    double percent = strtod(value, &end);
    if (end == value || (*end && strcmp(end, "%") != 0) || !(percent >= 0 && percent <= 100))
        return error_new("'%s' is not a percentage; give a number from 0 to 100", value);
    request->trim.min_percent = percent;
    request->has_trim = true;
    return NULL;
}

PARSER(set_format)
{
    size_t index = 0;
    TRY(choose(option->choices, value, &index));
    request->format = &report_formats[index];
    return NULL;
}

PARSER(set_export_format)
{
    size_t index = 0;
    TRY(choose(option->choices, value, &index));
    request->export_format = &export_formats[index];
    return NULL;
}

/* The first is the one to show. */
PARSER(add_recorded_kind)
{
    const struct kind *shown = request->query.selection.kind;
    TRY(set_kind(request, option, value));
    request->record.takes_heap |= kind_is_heap(request->query.selection.kind);
    bool is_first = !request->record.kinds.count;
    buffer_printf(&request->record.kinds, "%s,", request->query.selection.kind->recorded_as);
    request->query.selection.kind = is_first ? request->query.selection.kind : shown;
    return NULL;
}

PARSER(set_frequency)
{
    return parse_number(value, 1, &request->record.frequency);
}

PARSER(set_repeat)
{
    return parse_number(value, 1, &request->record.repeat);
}

PARSER(set_record_pid)
{
    return parse_number(value, 1, &request->record.pid);
}

PARSER(set_duration)
{
    TRY(duration_parse(value, &request->record.duration));
    return request->record.duration ? NULL : error_new("'%s' is no time at all; give a longer duration", value);
}

PARSER(set_lookup_pid)
{
    return parse_number(value, 1, &request->lookup.pid);
}

PARSER(add_debug_folder)
{
    vector_push(&request->debug_folders, value);
    return NULL;
}

PARSER(add_source_folder)
{
    struct stat folder;
    if (stat(value, &folder) < 0 || !S_ISDIR(folder.st_mode))
        return error_new("%s is not a directory; give the top of the source tree", value);
    vector_push(&request->source_folders, value);
    return NULL;
}

PARSER(set_step)
{
    TRY(duration_parse(value, &request->step));
    return request->step >= MILLISECOND ? NULL : error_new("'%s' is too short; give 1ms or more", value);
}

PARSER(set_port)
{
    TRY(parse_number(value, 0, &request->port));
    return request->port <= UINT16_MAX ? NULL : error_new("'%s' is no port; give one up to %d", value, UINT16_MAX);
}

const struct command_option command_options[] = {
    {OPTIONS_RECORD, 'o', "output", "FILE", "keep the recording, and print no view", set_output, {0}},
    {OPTIONS_RECORD, 'F', "frequency", "HZ", "samples a second on each CPU (999)", set_frequency, {0}},
    {OPTIONS_RECORD, 0, "kind", "KIND", "what to record, repeatable: ", add_recorded_kind, {CHOICES(kinds)}},
    {OPTIONS_RECORD, 0, "exact", NULL, "with --kind alloc: take every allocation", set_exact, {0}},
    {OPTIONS_THREADS, 0, "pid", "PID", "the process", set_record_pid, {0}},
    {OPTIONS_RECORD, 0, "repeat", "N", "run the command N times", set_repeat, {0}},
    {OPTIONS_RECORD, 0, "pid", "PID", "record a running process instead", set_record_pid, {0}},
    {OPTIONS_RECORD, 0, "for", "DURATION", "with --pid: stop after this long", set_duration, {0}},
    {OPTIONS_EXPORT, 0, "format", "F", "", set_export_format, {CHOICES(export_formats)}},
    {OPTIONS_EXPORT, 'o', "output", "FILE", "write there instead of to standard output", set_output, {0}},
    {OPTIONS_FLAME, 'o', "output", "FILE", "a picture, FILE.svg, or every view, FILE.html", set_output, {0}},
    {OPTIONS_WEB, 0, "port", "PORT", "listen there, instead of on any free port", set_port, {0}},
    {OPTIONS_TOP, 0, "window", "DURATION", "how much time is shown at once (10s)", set_step, {0}},
    {OPTIONS_PUSH, 0, "store", "STORE", "if the URL's port does not tell: ", set_store, {CHOICES(stores)}},
    {OPTIONS_PUSH, 'f', "follow", NULL, "keep sending new data, until stopped", set_follow, {0}},
    {OPTIONS_PUSH, 0, "cursor", "FILE", "note there what is sent, and go on from there", set_cursor, {0}},
    {OPTIONS_PUSH, 0, "credentials", "FILE", "has USER:PASSWORD, or Bearer TOKEN", set_credentials, {0}},
    {OPTIONS_PUSH, 0, "tenant", "ID", "for the header X-Scope-OrgID", set_tenant, {0}},
    {OPTIONS_PUSH, 0, "ca-file", "FILE", "trust these certificates, not the system's", set_ca_file, {0}},
    {OPTIONS_PUSH, 0, "retry-for", "DURATION", "without --follow: give up after this long (30s)", set_retry_for, {0}},
    {OPTIONS_PUSH, 0, "config", "FILE", "read the URL and options from there", set_config, {0}},
    {OPTIONS_LOOKUP, 0, "pid", "PID", "take addresses in this process, and no FILE", set_lookup_pid, {0}},
    {OPTIONS_LOOKUP, 0, "addresses", NULL, "take addresses as linked, like addr2line, not offsets", set_addresses, {0}},
    {OPTIONS_DEBUG_FILES, 0, "debug-dir", "DIR", "look for debug files there too; repeatable", add_debug_folder, {0}},
    {OPTIONS_SOURCE, 0, "source-dir", "DIR", "look for source files there first; repeatable", add_source_folder, {0}},
    {OPTIONS_TIMELINE, 0, "step", "DURATION", "the time for each column, instead of one that fits", set_step, {0}},
    {OPTIONS_INPUT, 'i', "input", "FILE", "read this profile ($FPROF_DB, or the service's)", add_input, {0}},
    {OPTIONS_SELECT, 0, "since", "TIME", "10m, '2 hours ago', 14:05, yesterday, ISO 8601, @EPOCH", set_since, {0}},
    {OPTIONS_SELECT, 0, "until", "TIME", "the end of the window", set_until, {0}},
    {OPTIONS_SELECT, 0, "fine", NULL, "read the finest data that is left, however much it is", set_fine, {0}},
    {OPTIONS_SELECT, 0, "pid", "PID", "the latest process with this PID", add_condition, {0}},
    {OPTIONS_SELECT, 0, "tid", "TID", "one thread", add_condition, {0}},
    {OPTIONS_SELECT, 0, "comm", "NAME", "programs or threads of this name", add_condition, {0}},
    {OPTIONS_SELECT, 0, "unit", "UNIT", "a systemd unit", add_condition, {0}},
    {OPTIONS_SELECT, 0, "container", "ID", "a container, by the start of its ID", add_condition, {0}},
    {OPTIONS_SELECT, 0, "cgroup", "PATH", "a cgroup and all below it", add_condition, {0}},
    {OPTIONS_SELECT, 0, "user", "USER", "a user, by name or number", add_condition, {0}},
    {OPTIONS_SELECT, 0, "host", "NAME", "one machine", add_condition, {0}},
    {OPTIONS_SELECT, 0, "kind", "KIND", "what is measured: ", set_kind, {CHOICES(kinds)}},
    {OPTIONS_SELECT, 0, "event", "NAME", "which event of perf's, or sample type of pprof's", set_event, {0}},
    {OPTIONS_CODE, 0, "by", "GROUP", "group frames by ", set_grouping, {CHOICES(groupings)}},
    {OPTIONS_SPLIT, 0, "split", "LIST", "none, or some of ", set_splits, {CHOICES(splits)}},
    {OPTIONS_FILTER, 0, "focus", "P", "keep the stacks through P", add_filter, {0}},
    {OPTIONS_FILTER, 0, "ignore", "P", "drop the stacks through P", add_filter, {0}},
    {OPTIONS_FILTER, 0, "from", "P", "keep P and its callees", add_filter, {0}},
    {OPTIONS_FILTER, 0, "to", "P", "keep P and its callers", add_filter, {0}},
    {OPTIONS_FILTER, 0, "hide", "P", "drop those frames; their time goes to their callers", add_filter, {0}},
    {OPTIONS_FILTER, 0, "show", "P", "drop all other frames", add_filter, {0}},
    {OPTIONS_FILTER, 0, "in", "P", "charge all time to the innermost frame that matches", add_filter, {0}},
    {OPTIONS_FILTER, 0, "no-inline", NULL, "drop inlined frames", set_no_inline, {0}},
    {OPTIONS_FILTER, 0, "no-kernel", NULL, "drop the kernel's frames", set_no_kernel, {0}},
    {OPTIONS_FILTER, 0, "no-native", NULL, "keep only the frames of JITs and interpreters", set_no_native, {0}},
    {OPTIONS_AROUND, 0, "around", "P", "keep P's neighbourhood; '#3' is row 3 of flat", add_filter, {0}},
    {OPTIONS_AROUND, 0, "levels", "-1:1", "how many callers and callees that takes in", set_levels, {0}},
    {OPTIONS_INVERT, 0, "invert", NULL, "start from the leaves, and show callers", set_invert, {0}},
    {OPTIONS_COLLAPSE, 0, "collapse", NULL, "fold each chain of single calls into one row", set_collapse, {0}},
    {OPTIONS_DIFF, 0, "base", "FILE", "compare with this file; repeatable", add_base, {0}},
    {OPTIONS_DIFF, 0, "base-since", "TIME", "compare with this window", set_base_since, {0}},
    {OPTIONS_DIFF, 0, "base-until", "TIME", "and its end", set_base_until, {0}},
    {OPTIONS_DIFF, 0, "base-pid", "PID", "compare with this process", set_base_pid, {0}},
    {OPTIONS_DIFF, 0, "ago", "DURATION", "compare with the same window that much earlier", set_ago, {0}},
    {OPTIONS_DIFF, 0, "normalize", NULL, "compare shares, not CPU time a second", set_normalize, {0}},
    {OPTIONS_DIFF, 0, "absolute", NULL, "compare all the CPU time, as for two runs of one job", set_absolute, {0}},
    {OPTIONS_DIFF_TREE, 0, "tree", NULL, "show a tree", set_diff_tree, {0}},
    {OPTIONS_TRIM, 0, "sort", "KEY", "order by ", set_sort, {CHOICES(sort_keys)}},
    {OPTIONS_TRIM | OPTIONS_BOUNDS, 0, "limit", "N", "only the N heaviest rows", set_limit, {0}},
    {OPTIONS_TRIM | OPTIONS_BOUNDS, 0, "min-percent", "N", "only rows with at least this share", set_min_percent, {0}},
    {OPTIONS_TRIM | OPTIONS_BOUNDS, 0, "min-count", "N", "only rows with at least N samples", set_min_count, {0}},
    {OPTIONS_CODE, 0, "max-depth", "N", "only the outermost N frames of each stack", set_max_depth, {0}},
    {OPTIONS_REPORT, 0, "format", "F", "", set_format, {CHOICES(report_formats)}},
    {OPTIONS_REPORT, 0, "no-pager", NULL, "print straight to the terminal", set_no_pager, {0}},
    {OPTIONS_ALWAYS, 'h', "help", NULL, "show this help", set_help, {0}},
    {0},
};

struct error *options_set_defaults(const struct command *command, struct request *request)
{
    *request = (struct request){
        .query.selection = {.kind = kinds, .window = ALL_TIME},
        .query.grouping = command->options & OPTIONS_CODE ? groupings : NULL,
        .query.filters = {.callers = 1, .callees = 1},
        .trim.sort = command->default_sort,
        .format = report_formats,
        .export_format = export_formats,
        .record.frequency = RECORD_FREQUENCY,
        .push.retry_for = 30 * SECOND,
    };
    return command->default_split ? set_splits(request, NULL, command->default_split) : NULL;
}
