#include "cli/commands/shared_options.h"

#include <ctype.h>
#include <sys/stat.h>

#include "cli/commands/invocation.h"
#include "cli/remote/hosts.h"

static const char *const sort_keys[] = {[SORT_SELF] = "self", [SORT_TOTAL] = "total", NULL};

static OPTION_PARSER(add_input)
{
    struct request *request = target;
    /* Overlapping wildcards must not count a file twice. */
    if (!paths_have_file(&request->inputs, value))
        vector_push(&request->inputs, value);
    return NULL;
}

static OPTION_PARSER(add_host)
{
    struct invocation *invocation = target;
    struct request *request = &invocation->request;
    TRY(host_check_name(value));
    scoped(memory) char *path = xasprintf(HOST_PATH_PREFIX "%s", value);
    vector_each (earlier, &request->hosts)
        if (!strcmp(*earlier, path))
            return NULL;
    vector_push(&request->hosts, string_pool_keep(&invocation->texts, path));
    vector_push(&request->inputs, *vector_last(&request->hosts));
    return NULL;
}

static OPTION_PARSER(add_condition)
{
    struct request *request = target;
    struct condition condition = condition_of_option(option->name, value);
    scoped(error) struct error *not_a_number = option_parse_number(value, 0, &(uint64_t){0});
    if (not_a_number && (condition.subject == ON_PID || condition.subject == ON_TID))
        return error_new("'%s' is not an ID; give a number, or select by name with --comm", value);
    vector_push(&request->query.selection.conditions, condition);
    return NULL;
}

static OPTION_PARSER(add_label_condition)
{
    struct invocation *invocation = target;
    const char *sign = strchr(value, '=');
    bool is_negated = sign && sign > value && sign[-1] == '!';
    if (!sign || sign - is_negated == value)
        return error_new("'%s' is not a key and a value; write KEY=VALUE or KEY!=VALUE", value);
    const char *key = string_pool_copy(&invocation->texts, value, (size_t)(sign - is_negated - value));
    if (!sign[1])
        return error_new("'%s' has no value; samples that lack the key have '" NO_VALUE "'", value);
    vector_push(&invocation->request.query.selection.conditions,
                {ON_LABEL, label_key_named(key), sign + 1, 0, is_negated, .option = option->name, .argument = value});
    return NULL;
}

static OPTION_PARSER(set_kind)
{
    struct request *request = target;
    const struct kind *kind = kind_named(value);
    request->query.selection.kind = kind ? kind : kinds;
    request->unknown_kind = kind ? NULL : value;
    return NULL;
}

static OPTION_PARSER(set_grouping)
{
    struct request *request = target;
    size_t index = 0;
    TRY(choices_find(option->choices, value, &index));
    request->query.grouping = &groupings[index];
    request->has_grouping = true;
    return NULL;
}

struct error *split_list_parse(struct split_list *list, const char *value, struct string_pool *texts)
{
    list->count = 0;
    if (!strcmp(value, "none"))
        return NULL;
    for (char *rest = (char *)string_pool_keep(texts, value); rest;) {
        struct split split = split_named(strsep(&rest, ","));
        if (!*split.name)
            return error_new("'%s' has an empty name; write a list such as unit,program", value);
        vector_each (earlier, list)
            if (earlier->group_of == split.group_of && !strcmp(earlier->name, split.name))
                return error_new("'%s' is there twice; name it once", split.name);
        vector_push(list, split);
    }
    return NULL;
}

static OPTION_PARSER(set_splits)
{
    struct invocation *invocation = target;
    invocation->request.has_split = true;
    return split_list_parse(&invocation->request.query.splits, value, &invocation->texts);
}

/* The option has its filter's name. */
static OPTION_PARSER(add_filter)
{
    struct request *request = target;
    size_t kind = 0;
    TRY(choices_find((struct choices){CHOICES(filter_names)}, option->name, &kind));
    if (kind == FILTER_AROUND && value[0] == '#' && isdigit((unsigned char)value[1]))
        return request->query.filters.around_row
                   ? error_new("only one row can be given by number; give the others' names")
                   : option_parse_number(value + 1, 1, &request->query.filters.around_row);
    return filters_add(&request->query.filters, (enum filter_kind)kind, value);
}

static OPTION_PARSER(set_levels)
{
    struct request *request = target;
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

static OPTION_PARSER(set_base_pid)
{
    struct base_options *base = target;
    base->pid = value;
    return option_parse_number(value, 0, &(uint64_t){0});
}

static OPTION_PARSER(set_sort)
{
    struct request *request = target;
    size_t index = 0;
    TRY(choices_find(option->choices, value, &index));
    request->trim.sort = (enum sort_key)index;
    request->has_sort = true;
    return NULL;
}

static OPTION_PARSER(set_limit)
{
    struct request *request = target;
    request->has_trim = true;
    return option_parse_number(value, 1, &request->trim.limit);
}

static OPTION_PARSER(set_min_count)
{
    struct request *request = target;
    request->has_trim = true;
    return option_parse_number(value, 0, &request->trim.min_count);
}

static OPTION_PARSER(set_min_percent)
{
    struct request *request = target;
    request->has_trim = true;
    return option_parse_percent(value, 100, &request->trim.min_percent);
}

static OPTION_PARSER(set_format)
{
    struct report_options *report = target;
    size_t index = 0;
    TRY(choices_find(option->choices, value, &index));
    report->format = &report_formats[index];
    return NULL;
}

static OPTION_PARSER(add_source_folder)
{
    struct source_options *sources = target;
    struct stat folder;
    if (stat(value, &folder) < 0 || !S_ISDIR(folder.st_mode))
        return error_new("%s is not a directory; give the top of the source tree", value);
    vector_push(&sources->folders, value);
    return NULL;
}

/* Gives the parser that part of the invocation as its target. */
#define PART(part, parser) .parse = (parser), .offset = offsetof(struct invocation, part)

static const struct command_option fixed_options[] = {
    {OPTIONS_DEBUG_FILES, 0, "debug-dir", "DIR", "look for debug files there too; repeatable",
     OPTION_PATHS(struct invocation, debug_folders)},
    {OPTIONS_SOURCE, 0, "source-dir", "DIR", "look for source files there first; repeatable",
     PART(sources, add_source_folder)},
    {OPTIONS_SOURCE, 0, "newer-source", NULL, "show source that is newer than the code that ran",
     OPTION_SWITCH(struct invocation, sources.ignores_times)},
    {OPTIONS_INPUT, 'i', "input", "FILE", "read this profile ($FPROF_DB, or the service's)", PART(request, add_input)},
    {OPTIONS_HOSTS, 'H', "remote", "HOST", "ask [USER@]HOST over ssh; several merge", .parse = add_host},
    {OPTIONS_SELECT, 0, "since", "TIME",
     "10m, '2 hours ago', 14:05, yesterday, ISO 8601, @EPOCH, or the latest boot, start, stop, deploy, crash, oom or "
     "mark:TEXT",
     OPTION_TEXT(struct invocation, request.since)},
    {OPTIONS_SELECT, 0, "until", "TIME", "the end of the window", OPTION_TEXT(struct invocation, request.until)},
    {OPTIONS_SELECT, 0, "fine", NULL, "read the finest data that is left, however much it is",
     OPTION_SWITCH(struct invocation, request.wants_fine)},
    {OPTIONS_SELECT, 0, "pid", "PID", "the latest process with this PID", PART(request, add_condition)},
    {OPTIONS_SELECT, 0, "tid", "TID", "one thread", PART(request, add_condition)},
    {OPTIONS_SELECT, 0, "comm", "NAME", "programs or threads of this name", PART(request, add_condition)},
    {OPTIONS_SELECT, 0, "label", "KEY=VALUE", "any label; != negates, and values may be globs",
     .parse = add_label_condition},
    {OPTIONS_SELECT, 0, "kind", "KIND", "what is measured: ", PART(request, set_kind),
     .choices = {.name_at = kind_name_at}},
    {OPTIONS_SELECT, 0, "event", "NAME", "which perf event, or sample type of pprof's",
     OPTION_TEXT(struct invocation, request.query.event)},
    {OPTIONS_CODE, 0, "by", "GROUP", "group frames by ", PART(request, set_grouping), .choices = {CHOICES(groupings)}},
    {OPTIONS_SPLIT, 0, "split", "LIST", "none, or a list of any keys, such as ", .parse = set_splits,
     .choices = {.name_at = split_name_at}},
    {OPTIONS_FILTER, 0, "focus", "P", "keep the stacks through P", PART(request, add_filter)},
    {OPTIONS_FILTER, 0, "ignore", "P", "drop the stacks through P", PART(request, add_filter)},
    {OPTIONS_FILTER, 0, "from", "P", "keep P and its callees", PART(request, add_filter)},
    {OPTIONS_FILTER, 0, "to", "P", "keep P and its callers", PART(request, add_filter)},
    {OPTIONS_FILTER, 0, "hide", "P", "drop those frames; their time goes to their callers", PART(request, add_filter)},
    {OPTIONS_FILTER, 0, "show", "P", "drop all other frames", PART(request, add_filter)},
    {OPTIONS_FILTER, 0, "in", "P", "charge all time to the innermost frame that matches", PART(request, add_filter)},
    {OPTIONS_FILTER, 0, "no-inline", NULL, "drop inlined frames",
     OPTION_SWITCH(struct invocation, request.query.filters.no_inline)},
    {OPTIONS_FILTER, 0, "no-kernel", NULL, "drop the kernel's frames",
     OPTION_SWITCH(struct invocation, request.query.filters.no_kernel)},
    {OPTIONS_FILTER, 0, "no-native", NULL, "keep only the frames of JITs and interpreters",
     OPTION_SWITCH(struct invocation, request.query.filters.no_native)},
    {OPTIONS_OWN_CODE, 0, "own-code", NULL, "fold start-up code and interpreters' frames, as on a terminal",
     OPTION_SWITCH(struct invocation, request.wants_own_code)},
    {OPTIONS_OWN_CODE, 0, "no-own-code", NULL, "show all frames, as in a pipe",
     OPTION_SWITCH(struct invocation, request.wants_all_code)},
    {OPTIONS_AROUND, 0, "around", "P", "keep P's neighbourhood; '#3' is row 3 of flat", PART(request, add_filter)},
    {OPTIONS_AROUND, 0, "levels", "-1:1", "how many callers and callees that takes in", PART(request, set_levels)},
    {OPTIONS_INVERT, 0, "invert", NULL, "start from the leaves, and show callers",
     OPTION_SWITCH(struct invocation, request.query.filters.invert)},
    {OPTIONS_COLLAPSE, 0, "collapse", NULL, "fold each chain of single calls into one row",
     OPTION_SWITCH(struct invocation, request.trim.collapses)},
    {OPTIONS_DIFF, 0, "at", "TIME", "compare equal windows before and after this",
     OPTION_TEXT(struct invocation, base.at)},
    {OPTIONS_DIFF, 0, "window", "DURATION", "with --at: the length of each (up to 1h)",
     OPTION_INTERVAL(struct invocation, base.length)},
    {OPTIONS_DIFF, 0, "base", "FILE", "compare with this file; repeatable",
     OPTION_PATHS(struct invocation, base.inputs)},
    {OPTIONS_DIFF, 0, "base-since", "TIME", "compare with this window", OPTION_TEXT(struct invocation, base.since)},
    {OPTIONS_DIFF, 0, "base-until", "TIME", "and its end", OPTION_TEXT(struct invocation, base.until)},
    {OPTIONS_DIFF, 0, "base-pid", "PID", "compare with this process", PART(base, set_base_pid)},
    {OPTIONS_DIFF, 0, "ago", "DURATION", "compare with the same window that much earlier",
     OPTION_DURATION(struct invocation, base.ago)},
    {OPTIONS_DIFF, 0, "normalize", NULL, "compare shares of each total",
     OPTION_SWITCH(struct invocation, base.normalizes)},
    {OPTIONS_DIFF, 0, "rate", NULL, "compare use per second, even of recorded commands",
     OPTION_SWITCH(struct invocation, base.is_rate)},
    {OPTIONS_DIFF, 0, "absolute", NULL, "compare all the use, as for two runs of one job",
     OPTION_SWITCH(struct invocation, base.is_absolute)},
    {OPTIONS_TRIM, 0, "sort", "KEY", "order by ", PART(request, set_sort), .choices = {CHOICES(sort_keys)}},
    {OPTIONS_TRIM | OPTIONS_BOUNDS, 0, "limit", "N", "only the N heaviest rows", PART(request, set_limit)},
    {OPTIONS_TRIM | OPTIONS_BOUNDS, 0, "min-percent", "N", "only rows with at least this share",
     PART(request, set_min_percent)},
    {OPTIONS_TRIM | OPTIONS_BOUNDS, 0, "min-count", "N", "only rows with at least N samples",
     PART(request, set_min_count)},
    {OPTIONS_CODE, 0, "max-depth", "N", "only the outermost N frames of each stack",
     OPTION_POSITIVE(struct invocation, request.trim.max_depth)},
    {OPTIONS_REPORT, 0, "format", "F", "", PART(report, set_format), .choices = {CHOICES(report_formats)}},
    {OPTIONS_REPORT, 0, "no-pager", NULL, "print straight to the terminal",
     OPTION_SWITCH(struct invocation, report.no_pager)},
    {OPTIONS_ALWAYS, 'h', "help", NULL, "show this help", OPTION_SWITCH(struct invocation, wants_help)},
    {0},
};

static unsigned sets_of(const struct label_key *key)
{
    bool names_cgroup = !strcmp(key->name, "unit") || !strcmp(key->name, "container") || !strcmp(key->name, "pod");
    return OPTIONS_SELECT | (names_cgroup ? OPTIONS_CGROUP : 0);
}

static void add_key_options(struct option_list *list)
{
    for (const struct label_key *key = label_keys; key->name; key++)
        if (key->option.value)
            vector_push(list, {sets_of(key), key->option.letter, key->name, key->option.value, key->option.help,
                               PART(request, add_condition)});
}

const struct command_option *shared_options(void)
{
    static struct option_list all;
    if (all.count)
        return all.at;
    for (size_t i = 0; i < COUNT_OF(fixed_options); i++) {
        if (fixed_options[i].parse == add_label_condition)
            add_key_options(&all);
        vector_push(&all, fixed_options[i]);
    }
    return all.at;
}
