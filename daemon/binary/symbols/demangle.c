#include "daemon/binary/symbols/demangle.h"

#include <ctype.h>
#include <setjmp.h>

/* Keeps out libiberty.h, whose xrealloc is not ours. The demanglers need nothing from it. */
#define LIBIBERTY_H
#include <ansidecl.h>
#include <demangle.h>

#include "common/text.h"

enum {
    SCOPE_DEPTH_MAX = 64,
    /* The limit on a symbol's length bounds the recursion. libiberty's own refuses symbols of ordinary length. */
    CXX_OPTIONS = DMGL_ANSI | DMGL_NO_RECURSE_LIMIT,
};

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
        name_parts_start_scope(parts);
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
            name_append(&parts->name, "{lambda}");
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
            name_append(&parts->name, "operator auto");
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

void demangle(const char *symbol, struct name_parts *parts)
{
    name_parts_clear(parts);
    if (symbol_is_mangled(symbol) && strnlen(symbol, SYMBOL_LENGTH_MAX) < SYMBOL_LENGTH_MAX) {
        /* Rust goes first, as its legacy symbols are valid C++ too. */
        if (print_symbol(rust_demangle_callback, symbol, 0, &parts->instance)) {
            name_parts_split_instance(parts);
            return;
        }
        if (demangle_cxx(symbol, parts))
            return;
        name_parts_clear(parts);
    }
    name_append(&parts->name, symbol);
}
