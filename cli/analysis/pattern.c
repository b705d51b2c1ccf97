#include "cli/analysis/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "common/text.h"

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

static void compile(struct pattern *pattern)
{
    int failure = 0;
    PCRE2_SIZE offset = 0;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)pattern->text, PCRE2_ZERO_TERMINATED, 0, &failure, &offset, NULL);
    if (!code) {
        set_regex_error(pattern, failure);
        return;
    }
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
    pattern->expression =
        xmemdup(&(struct expression){code, pcre2_match_data_create(1, NULL)}, sizeof(struct expression));
}

struct pattern pattern_new(const char *typed)
{
    static const char *const prefixes[] = {"function:", "module:", "file:", "namespace:"};
    struct pattern pattern = {.typed = typed, .text = typed};
    for (enum pattern_subject subject = 0; subject < COUNT_OF(prefixes); subject++) {
        /* `file::open` is a function. */
        if (text_starts_with(typed, prefixes[subject]) && typed[strlen(prefixes[subject])] != ':') {
            pattern.subject = subject;
            pattern.text += strlen(prefixes[subject]);
        }
    }
    compile(&pattern);
    return pattern;
}

void pattern_cleanup(struct pattern *pattern)
{
    if (pattern->expression) {
        pcre2_match_data_free(pattern->expression->match);
        pcre2_code_free(pattern->expression->code);
    }
    free(pattern->expression);
    free(pattern->regex_error);
}

bool pattern_needs_details(const struct pattern *pattern)
{
    return pattern->subject == SUBJECT_NAMESPACE ||
           (pattern->subject == SUBJECT_FUNCTION && strpbrk(pattern->text, "(<["));
}

static bool finds(struct pattern *pattern, const char *name)
{
    if (pattern->regex_error || !*name)
        return false;
    const struct expression *expression = pattern->expression;
    int result = pcre2_match(expression->code, (PCRE2_SPTR)name, PCRE2_ZERO_TERMINATED, 0, 0, expression->match, NULL);
    if (result < PCRE2_ERROR_NOMATCH)
        set_regex_error(pattern, result);
    return result >= 0;
}

unsigned pattern_try(struct pattern *pattern, const struct code *code, const char *shown)
{
    /* An exact name may be any of the three spellings. A regular expression is tried on the first and the last. */
    const char *const spellings[][3] = {
        [SUBJECT_FUNCTION] = {code->function->name, code->function->instance, shown},
        [SUBJECT_MODULE] = {code->module->name, code->module->path, ""},
        [SUBJECT_FILE] = {code->file, basename(code->file), ""},
        [SUBJECT_NAMESPACE] = {code->function->namespace_name, "", ""},
    };
    const char *const *names = spellings[pattern->subject];
    unsigned match = 0;
    for (size_t i = 0; i < COUNT_OF(*spellings); i++)
        match |= *names[i] && !strcmp(names[i], pattern->text) ? MATCHES_EXACTLY : 0;
    if (finds(pattern, names[0]) || (*names[2] && names[2] != names[0] && finds(pattern, names[2])))
        match |= MATCHES_EXPRESSION;
    pattern->seen |= match;
    return match;
}
