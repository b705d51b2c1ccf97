#include "daemon/symbols/demangle.h"

#include <ctype.h>
#include <setjmp.h>

/* Keeps out libiberty.h, whose xrealloc is not ours. The demanglers need nothing from it. */
#define LIBIBERTY_H
#include <libiberty/ansidecl.h>
#include <libiberty/demangle.h>

#include "common/text.h"

enum {
    SCOPE_DEPTH_MAX = 64,
    /* The limit on a symbol's length bounds the recursion. libiberty's own refuses symbols of ordinary length. */
    CXX_OPTIONS = DMGL_ANSI | DMGL_NO_RECURSE_LIMIT,
};

void name_parts_cleanup(struct name_parts *parts)
{
    vector_free(&parts->name);
    vector_free(&parts->instance);
}

static void clear_parts(struct name_parts *parts)
{
    parts->name.count = parts->instance.count = parts->namespace_length = 0;
}

static void append_text(struct buffer *out, const char *text)
{
    buffer_append(out, text, strnlen(text, SYMBOL_LENGTH_MAX));
}

static void start_scope(struct name_parts *parts)
{
    parts->namespace_length = parts->name.count;
    append_text(&parts->name, "::");
}

static bool is_copy_suffix(const char *word, size_t length)
{
    static const char *const words[] = {"cold",       "isra",  "part",   "constprop", "llvm",       "lto_priv",
                                        "localalias", "clone", "__uniq", "__part",    "specialized"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (length == strlen(words[i]) && !memcmp(word, words[i], length))
            return true;
    size_t digits = 0;
    while (digits < length && isdigit((unsigned char)word[digits]))
        digits++;
    return length && digits == length;
}

size_t symbol_stem_length(const char *symbol)
{
    size_t length = strnlen(symbol, SYMBOL_LENGTH_MAX);
    const char *mark = memchr(symbol, '@', length);
    if (mark && mark > symbol)
        length = (size_t)(mark - symbol);
    while ((mark = memrchr(symbol, '.', length)) && mark > symbol &&
           is_copy_suffix(mark + 1, length - (size_t)(mark + 1 - symbol)))
        length = (size_t)(mark - symbol);
    return length;
}

/* Back references let a short symbol stand for gigabytes, so printing is abandoned at a limit. */
struct printer {
    struct buffer *out;
    jmp_buf too_long;
};

static void print_piece(const char *text, size_t length, void *context)
{
    struct printer *printer = context;
    if (printer->out->count + length > SYMBOL_LENGTH_MAX)
        longjmp(printer->too_long, 1);
    buffer_append(printer->out, text, length);
}

typedef int demangler(const char *symbol, int options, demangle_callbackref print, void *context);

static bool print_symbol(demangler *run, const char *symbol, int options, struct buffer *out)
{
    struct printer printer = {.out = out};
    if (!setjmp(printer.too_long))
        if (run(symbol, options, print_piece, &printer))
            return true;
    out->count = 0;
    return false;
}

static bool print_component(struct demangle_component *component, struct buffer *out)
{
    struct printer printer = {.out = out};
    if (setjmp(printer.too_long))
        return false;
    return cplus_demangle_print_callback(CXX_OPTIONS, component, print_piece, &printer);
}

static bool append_cxx_name(struct demangle_component *node, struct name_parts *parts, unsigned depth)
{
    if (!node || depth > SCOPE_DEPTH_MAX || parts->name.count > SYMBOL_LENGTH_MAX)
        return false;
    switch (node->type) {
    case DEMANGLE_COMPONENT_QUAL_NAME:
    case DEMANGLE_COMPONENT_LOCAL_NAME:
        if (!append_cxx_name(node->u.s_binary.left, parts, depth + 1))
            return false;
        start_scope(parts);
        return append_cxx_name(node->u.s_binary.right, parts, depth + 1);
    case DEMANGLE_COMPONENT_TYPED_NAME:
    case DEMANGLE_COMPONENT_TEMPLATE:
    case DEMANGLE_COMPONENT_TAGGED_NAME:
    case DEMANGLE_COMPONENT_CONST_THIS:
    case DEMANGLE_COMPONENT_VOLATILE_THIS:
    case DEMANGLE_COMPONENT_RESTRICT_THIS:
    case DEMANGLE_COMPONENT_REFERENCE_THIS:
    case DEMANGLE_COMPONENT_RVALUE_REFERENCE_THIS:
    case DEMANGLE_COMPONENT_THUNK:
    case DEMANGLE_COMPONENT_VIRTUAL_THUNK:
    case DEMANGLE_COMPONENT_COVARIANT_THUNK:
    case DEMANGLE_COMPONENT_TRANSACTION_CLONE:
        return append_cxx_name(node->u.s_binary.left, parts, depth + 1);
    case DEMANGLE_COMPONENT_DEFAULT_ARG:
        return append_cxx_name(node->u.s_unary_num.sub, parts, depth + 1);
    case DEMANGLE_COMPONENT_LAMBDA:
        buffer_printf(&parts->name, "{lambda#%d}", node->u.s_unary_num.num + 1);
        return true;
    case DEMANGLE_COMPONENT_NAME:
        /* clang numbers the lambdas that are private to a file through the whole file: `$_0`. */
        if (node->u.s_name.len > 2 && text_starts_with(node->u.s_name.s, "$_"))
            append_text(&parts->name, "{lambda}");
        else
            buffer_append(&parts->name, node->u.s_name.s, (size_t)node->u.s_name.len);
        return true;
    case DEMANGLE_COMPONENT_SUB_STD: { /* `std::basic_ostream<char, ...>` in one piece */
        const char *text = node->u.s_string.string, *arguments = memchr(text, '<', (size_t)node->u.s_string.len);
        buffer_append(&parts->name, text, arguments ? (size_t)(arguments - text) : (size_t)node->u.s_string.len);
        return true;
    }
    case DEMANGLE_COMPONENT_CONVERSION: { /* its type may be a template parameter, which has no name here */
        size_t before = parts->name.count;
        if (!print_component(node, &parts->name)) {
            parts->name.count = before;
            append_text(&parts->name, "operator auto");
        }
        return true;
    }
    default:
        return print_component(node, &parts->name);
    }
}

static bool demangle_cxx(const char *symbol, struct name_parts *parts)
{
    scoped(memory) void *nodes = NULL;
    /* Verbose, or `std::ostream::flush` and `std::basic_ostream::basic_ostream` would be in different classes. */
    if (!append_cxx_name(cplus_demangle_v3_components(symbol, CXX_OPTIONS | DMGL_VERBOSE, &nodes), parts, 0))
        return false;
    print_symbol(cplus_demangle_v3_callback, symbol, CXX_OPTIONS | DMGL_PARAMS | DMGL_RET_DROP, &parts->instance);
    return true;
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
            start_scope(parts);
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

void demangle_spelled(const char *text, struct name_parts *parts)
{
    clear_parts(parts);
    append_text(&parts->instance, text);
    split_path(buffer_text(&parts->instance), parts);
}

void demangle(const char *symbol, struct name_parts *parts)
{
    clear_parts(parts);
    if (symbol_is_mangled(symbol) && strnlen(symbol, SYMBOL_LENGTH_MAX) < SYMBOL_LENGTH_MAX) {
        /* Rust goes first, as its legacy symbols are valid C++ too. */
        if (print_symbol(rust_demangle_callback, symbol, 0, &parts->instance)) {
            split_path(buffer_text(&parts->instance), parts);
            return;
        }
        if (demangle_cxx(symbol, parts))
            return;
        clear_parts(parts);
    }
    append_text(&parts->name, symbol);
}

void demangle_go(const char *symbol, struct name_parts *parts)
{
    clear_parts(parts);
    append_text(&parts->instance, symbol);
    /* Names such as `type:.eq.[2]string` are the compiler's own: no package, and no type arguments. */
    const char *text = buffer_text(&parts->instance);
    if (text_starts_with(text, "type:") || text_starts_with(text, "type..") || text_starts_with(text, "go:")) {
        append_text(&parts->name, text);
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
