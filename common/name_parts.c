#include "common/name_parts.h"

#include <ctype.h>

#include "common/text.h"

void name_parts_cleanup(struct name_parts *parts)
{
    vector_free(&parts->name);
    vector_free(&parts->instance);
}

void name_parts_clear(struct name_parts *parts)
{
    parts->name.count = parts->instance.count = parts->namespace_length = 0;
}

void name_append(struct buffer *out, const char *text)
{
    buffer_append(out, text, strnlen(text, SYMBOL_LENGTH_MAX));
}

void name_parts_start_scope(struct name_parts *parts)
{
    parts->namespace_length = parts->name.count;
    name_append(&parts->name, "::");
}

/* From a `<` to just after its `>`. */
static const char *skip_arguments(const char *at)
{
    for (size_t depth = 0; *at; at++) {
        depth += *at == '<';
        if (*at == '>' && at[-1] != '-' && !--depth)
            return at + 1;
    }
    return at;
}

/* Rust's v0 symbols say `<app::Grid>::fill` where its legacy ones say `app::Grid::fill`. */
static void unwrap_plain_type(struct name_parts *parts)
{
    char *name = buffer_text(&parts->name);
    size_t end = name[0] == '<' ? 1 + strcspn(name + 1, "<> &*[(") : 0;
    if (!end || name[end] != '>' || parts->namespace_length <= end)
        return;
    memmove(name + end, name + end + 1, parts->name.count - end);
    memmove(name, name + 1, parts->name.count - 1);
    parts->name.count -= 2;
    parts->namespace_length -= 2;
}

static bool is_word_character(char character)
{
    return isalnum((unsigned char)character) || character == '_' || (character & 0x80);
}

static bool is_operator(const char *at)
{
    return text_starts_with(at, "operator") && !is_word_character(at[8]) && at[8] != ':';
}

/* Returns what follows the operator and its template arguments. */
static const char *append_operator(const char *at, struct buffer *out)
{
    const char *end = at + strlen("operator");
    end += *end == ' ' ? strcspn(end, "<") : strspn(end, "<>=!+-*/%&|^~,()[]");
    end -= end[-1] == '<' && is_word_character(*end);
    buffer_append(out, at, (size_t)(end - at));
    return *end == '<' || text_starts_with(end, " <") ? skip_arguments(end) : end;
}

/* Drops generic arguments, but not the brackets of `<T as Trait>::f`, `<impl T>::f` and `operator<`. */
static void split_path(const char *text, struct name_parts *parts)
{
    size_t depth = 0;
    for (const char *at = text; *at;) {
        if (*at == '<' && at > text && is_word_character(at[-1])) {
            at = skip_arguments(at);
        } else if (*at == ':' && text_starts_with(at, "::<") && !text_starts_with(at, "::<impl ")) {
            at = skip_arguments(at + 2);
        } else if (*at == ':' && at[1] == ':' && !depth) {
            name_parts_start_scope(parts);
            at += 2;
        } else if ((at == text || at[-1] == ':') && is_operator(at)) {
            at = append_operator(at, &parts->name);
        } else {
            depth += *at == '<';
            depth -= *at == '>' && depth && at[-1] != '-';
            buffer_append(&parts->name, at++, 1);
        }
    }
    unwrap_plain_type(parts);
}

void name_parts_split_instance(struct name_parts *parts)
{
    split_path(buffer_text(&parts->instance), parts);
}

void name_split_scopes(const char *text, struct name_parts *parts)
{
    name_parts_clear(parts);
    name_append(&parts->instance, text);
    name_parts_split_instance(parts);
}

void name_split_go(const char *symbol, struct name_parts *parts)
{
    name_parts_clear(parts);
    name_append(&parts->instance, symbol);
    /* Names such as `type:.eq.[2]string` are the compiler's own: no package, and no type arguments. */
    const char *text = buffer_text(&parts->instance);
    if (text_starts_with(text, "type:") || text_starts_with(text, "type..") || text_starts_with(text, "go:")) {
        name_append(&parts->name, text);
        return;
    }
    size_t depth = 0;
    for (const char *at = text; *at; at++) {
        depth += *at == '[';
        if (!depth)
            buffer_append(&parts->name, at, 1);
        depth -= *at == ']' && depth;
    }
    const char *name = buffer_text(&parts->name), *slash = strrchr(name, '/'), *dot = strchr(slash ? slash : name, '.');
    parts->namespace_length = dot ? (size_t)(dot - name) : 0;
}

/* The length without a C++ parameter list and what follows it. `main (app.py:3)` and `pkg.(*T).f` have none. */
static size_t length_before_parameters(const char *text)
{
    const char *end = strrchr(text, ')');
    if (!end || (end[1] && !text_starts_with(end + 1, " const") && !text_starts_with(end + 1, " &")))
        return strlen(text);
    for (size_t depth = 0; end > text; end--) {
        depth += *end == ')';
        if (*end == '(' && !--depth)
            break;
    }
    bool is_call_operator = end - text >= 8 && !strncmp(end - 8, "operator", 8);
    return end == text || end[-1] == ' ' || is_call_operator ? strlen(text) : (size_t)(end - text);
}

/* Java's classes and Go's exported names start with a capital, and packages do not. */
static size_t package_length(const char *name)
{
    if (strpbrk(name, " +") || *name == '[')
        return 0;
    const char *slash = strrchr(name, '/'), *dot = strchr(slash ? slash : name, '.');
    for (const char *at = slash ? slash : name; (at = strpbrk(at, "./")); at++)
        if (isupper((unsigned char)at[1]))
            return (size_t)(at - name);
    bool is_copy =
        dot && (isdigit((unsigned char)name[strlen(name) - 1]) ? isdigit((unsigned char)strrchr(name, '.')[1])
                                                               : text_ends_with(name, ".cold"));
    return dot && !is_copy ? (size_t)(dot - name) : 0;
}

void name_split_foreign(const char *text, struct name_parts *parts)
{
    name_parts_clear(parts);
    buffer_append(&parts->instance, text, length_before_parameters(text));
    name_parts_split_instance(parts);
    if (!parts->namespace_length)
        parts->namespace_length = package_length(buffer_text(&parts->name));
    parts->instance.count = 0;
    buffer_put(&parts->instance, text);
}
