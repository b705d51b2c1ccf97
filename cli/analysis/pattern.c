#include "cli/analysis/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "common/text.h"

/*
 * What makes a text a regular expression. Names are full of ( ) [ ] * + and `.`, so those alone do not. The exceptions
 * are for Go's `go.shape.*T`, C++'s `operator|` and PHP's `App\Kernel`. cli/render/search.js has the same expression.
 */
#define EXPRESSION_SIGN "^\\^|\\$$|\\(\\?|(?<!go\\.shape)\\.[*+]|(?<!operator|operator\\|)\\||\\\\(\\W|[bdsw](?![a-z]))"

struct expression {
    pcre2_code *code;
    pcre2_match_data *match;
};

static void set_regex_error(struct pattern *pattern, int failure)
{
    PCRE2_UCHAR message[256];
    pcre2_get_error_message(failure, message, sizeof(message));
    pattern->regex_error = xstrdup((const char *)message);
}

static struct expression *expression_new(const char *text, int *failure)
{
    PCRE2_SIZE offset = 0;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0, failure, &offset, NULL);
    return code ? xmemdup(&(struct expression){code, pcre2_match_data_create(1, NULL)}, sizeof(struct expression))
                : NULL;
}

static void expression_free(struct expression *expression)
{
    pcre2_match_data_free(expression->match);
    pcre2_code_free(expression->code);
    free(expression);
}
DEFINE_CLEANUP(expression, struct expression *, expression_free)

static int expression_match(const struct expression *expression, const char *text)
{
    return pcre2_match(expression->code, (PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0, 0, expression->match, NULL);
}

static void compile(struct pattern *pattern)
{
    int failure = 0;
    scoped(expression) struct expression *sign = expression_new(EXPRESSION_SIGN, &failure);
    if (expression_match(sign, pattern->text) < 0)
        return;
    pattern->expression = expression_new(pattern->text, &failure);
    if (pattern->expression)
        pcre2_jit_compile(pattern->expression->code, PCRE2_JIT_COMPLETE);
    else
        set_regex_error(pattern, failure);
}

struct pattern pattern_new(const char *typed)
{
    static const char *const prefixes[] = {"function:", "module:", "file:", "namespace:", "definition:"};
    struct pattern pattern = {.typed = typed, .text = typed};
    for (enum pattern_subject subject = 0; subject < COUNT_OF(prefixes); subject++) {
        /* `file::open` is a function. */
        if (text_starts_with(typed, prefixes[subject]) && typed[strlen(prefixes[subject])] != ':') {
            pattern.subject = subject;
            pattern.text += strlen(prefixes[subject]);
        }
    }
    const char *colon = strrchr(pattern.text, ':');
    if (colon && strstr(pattern.text, " at ") && !colon[1 + strspn(colon + 1, "0123456789")])
        pattern.line = (uint32_t)strtoul(colon + 1, NULL, 10);
    compile(&pattern);
    return pattern;
}

void pattern_cleanup(struct pattern *pattern)
{
    expression_cleanup(&pattern->expression);
    free(pattern->near_miss);
    free(pattern->regex_error);
}

bool pattern_needs_details(const struct pattern *pattern)
{
    return pattern->subject == SUBJECT_NAMESPACE || pattern->subject == SUBJECT_DEFINITION ||
           (pattern->subject == SUBJECT_FUNCTION && strpbrk(pattern->text, "(<["));
}

bool pattern_needs_lines(const struct pattern *pattern)
{
    return pattern->subject == SUBJECT_FILE || (pattern->subject == SUBJECT_FUNCTION && pattern->line);
}

void pattern_append_quoted(struct buffer *out, const char *text)
{
    for (; *text; text++)
        buffer_printf(out, "%s%c", strchr("\\^$.|?*+()[]{}", *text) ? "\\" : "", *text);
}

static bool finds(struct pattern *pattern, const char *name)
{
    if (pattern->regex_error || !*name)
        return false;
    if (pattern->expression) {
        int result = expression_match(pattern->expression, name);
        if (result < PCRE2_ERROR_NOMATCH)
            set_regex_error(pattern, result);
        return result >= 0;
    }
    /* A comparison drops the versions of modules. */
    if (pattern->is_search)
        return strstr(name, pattern->text) || (text_ends_with(name, ".so") && text_starts_with(pattern->text, name));
    if (!pattern->has_matched && !pattern->near_miss && strstr(name, pattern->text))
        pattern->near_miss = xstrdup(name);
    return false;
}

/* `Grid<long>::fill` for `Grid<long>::fill(long) const`, but not for a lambda in it. */
static bool is_instance_without_parameters(const char *instance, const char *text)
{
    return strchr(text, '<') && text_starts_with(instance, text) && instance[strlen(text)] == '(' &&
           !strstr(instance + strlen(text), "::{");
}

/* Whether the pattern is the name that `--by line` or `--by definition` gives that place. */
static bool is_place(const struct pattern *pattern, const char *function, const char *file, uint32_t line)
{
    if (line != pattern->line || !*file || !text_starts_with(pattern->text, function))
        return false;
    scoped(vector) struct buffer name = {0};
    return !strcmp(frame_with_place((struct profile_frame){.name = function}, file, line, &name).name, pattern->text);
}

static bool is_named(const struct pattern *pattern, const struct code *code)
{
    const char *text = pattern->text;
    const struct function *function = code->function;
    const char *module = code->module->name, *file = code->file;
    /* A marker is in no group, not even that of code which lacks one. */
    bool is_code = code->module->origin != ORIGIN_MARKER;
    switch (pattern->subject) {
    case SUBJECT_FUNCTION:
        return !strcmp(function->name, text) || !strcmp(function->instance, text) ||
               is_instance_without_parameters(function->instance, text) ||
               (pattern->line && is_place(pattern, function->name, file, code->line));
    case SUBJECT_DEFINITION:
        return code->definition_file && *code->definition_file
                   ? is_place(pattern, function->name, code->definition_file, function->line)
                   : !strcmp(function->name, text);
    case SUBJECT_MODULE:
        return !strcmp(*module || !is_code ? module : NO_MODULE, text) || !strcmp(code->module->path, text) ||
               (strstr(text, ".so") && text_starts_with(module, text) && module[strlen(text)] == '.');
    case SUBJECT_FILE:
        return !strcmp(*file || !is_code ? file : NO_SOURCE, text) ||
               (text_ends_with(file, text) && file[strlen(file) - strlen(text) - 1] == '/');
    default:
        return !strcmp(*function->namespace_name || !is_code ? function->namespace_name : NO_NAMESPACE, text);
    }
}

bool pattern_matches(struct pattern *pattern, const struct code *code, const char *shown)
{
    const char *const names[] = {
        [SUBJECT_FUNCTION] = code->function->name,
        [SUBJECT_MODULE] = code->module->name,
        [SUBJECT_FILE] = code->file,
        [SUBJECT_NAMESPACE] = code->function->namespace_name,
        [SUBJECT_DEFINITION] = "",
    };
    const char *name = names[pattern->subject], *text = pattern->text;
    bool tries_row = pattern->subject == SUBJECT_FUNCTION && shown != name;
    bool matches = *text && (is_named(pattern, code) || finds(pattern, name) ||
                             (tries_row && (!strcmp(shown, text) || finds(pattern, shown))));
    pattern->has_matched |= matches;
    return matches;
}
