#include "daemon/binary/symbols/demangle_languages.h"

#include <ctype.h>

#include "common/text.h"

#define DIGITS "0123456789"
#define FORTRAN_LETTERS "abcdefghijklmnopqrstuvwxyz_$" DIGITS
#define GFORTRAN_MODULE_MARK "_MOD_"

static void start_dotted_scope(struct name_parts *parts)
{
    parts->namespace_length = parts->name.count;
    name_append(&parts->name, ".");
}

static bool is_number(const char *text)
{
    return *text && !text[strspn(text, DIGITS)];
}

/* ---- OCaml ---- */

/* The compiler numbers each function. That tells instances apart, and is all that an anonymous one has. */
static void drop_ocaml_number(struct name_parts *parts)
{
    const char *name = buffer_text(&parts->name), *own = name + parts->namespace_length, *number = strrchr(own, '_');
    if (!number || !is_number(number + 1) || (text_starts_with(own, ".fun_") && is_number(own + strlen(".fun_"))))
        return;
    name_append(&parts->instance, name);
    parts->name.count = (size_t)(number - name);
}

/* `camlStdlib__List__map_12`, or from OCaml 5.1 `camlStdlib__List.map_12`. `$2b` is a byte in hexadecimal. */
static bool demangle_ocaml(const char *symbol, struct name_parts *parts)
{
    if (!text_starts_with(symbol, "caml") || !isupper((unsigned char)symbol[4]))
        return false;
    bool is_in_module = true;
    for (const char *at = symbol + 4; *at; at++) {
        if (is_in_module && (*at == '.' || text_starts_with(at, "__"))) {
            at += *at == '_';
            is_in_module = isupper((unsigned char)at[1]);
            start_dotted_scope(parts);
        } else if (*at == '$' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]) && at[1] != '0') {
            buffer_printf(&parts->name, "%c", (int)strtoul((char[]){at[1], at[2], 0}, NULL, 16));
            at += 2;
        } else {
            buffer_append(&parts->name, at, 1);
        }
    }
    drop_ocaml_number(parts);
    return parts->namespace_length;
}

/* ---- Fortran ---- */

/* `__grid_MOD_fill`, where a submodule reads `grid.part`. */
static const char *find_gfortran_mark(const char *symbol)
{
    if (!text_starts_with(symbol, "__") || !islower((unsigned char)symbol[2]))
        return NULL;
    const char *mark = symbol + 1 + strspn(symbol + 2, FORTRAN_LETTERS ".");
    return text_starts_with(mark, GFORTRAN_MODULE_MARK) && mark[strlen(GFORTRAN_MODULE_MARK)] ? mark : NULL;
}

/* `_QMgridFfillPinner`: names in lower case, each after a letter for a module, submodule, host or procedure. */
static bool is_flang(const char *symbol)
{
    if (!text_starts_with(symbol, "_Q"))
        return false;
    const char *at = symbol + 2;
    while (*at == 'M' || *at == 'S' || *at == 'F')
        at += 1 + strspn(at + 1, FORTRAN_LETTERS);
    return *at == 'P' && at[1] && !at[1 + strspn(at + 1, FORTRAN_LETTERS)];
}

bool symbol_is_fortran(const char *symbol)
{
    return find_gfortran_mark(symbol) || is_flang(symbol);
}

static bool demangle_fortran(const char *symbol, struct name_parts *parts)
{
    const char *mark = find_gfortran_mark(symbol);
    if (mark) {
        buffer_append(&parts->name, symbol + 2, (size_t)(mark - symbol - 2));
        name_parts_start_scope(parts);
        name_append(&parts->name, mark + strlen(GFORTRAN_MODULE_MARK));
        return true;
    }
    if (!is_flang(symbol))
        return false;
    for (const char *at = symbol + 2; *at; at++) {
        if (!isupper((unsigned char)*at))
            buffer_append(&parts->name, at, 1);
        else if (parts->name.count)
            name_parts_start_scope(parts);
    }
    return true;
}

/* ---- Cython ---- */

enum cython_numbering {
    UNNUMBERED,
    NUMBERED,
    NUMBERED_BUT_FIRST /* a scope's first function has no number */
};

/*
 * A scope is its length, its name and `_`, and a function may start with its number. So `4load_x` is either the
 * function `load_x` or the first of the scope `load`. The underscore stays unless the spelling is that of
 * a class or of a special method.
 */
static bool is_cython_scope(const char *name, size_t length, enum cython_numbering numbering)
{
    if (!length || strnlen(name, length + 2) < length + 2 || name[length] != '_')
        return false;
    const char *rest = name + length + 1;
    if (is_number(rest)) /* as in `3sha_256` */
        return false;
    if (isdigit((unsigned char)*rest) || numbering == UNNUMBERED)
        return true;
    return numbering == NUMBERED_BUT_FIRST && (isupper((unsigned char)*name) || text_starts_with(rest, "__"));
}

static bool append_cython_path(const char *at, enum cython_numbering numbering, struct name_parts *parts)
{
    while (isdigit((unsigned char)*at)) {
        char *name;
        size_t length = strtoul(at, &name, 10);
        if (length > SYMBOL_LENGTH_MAX || !is_cython_scope(name, length, parts->name.count ? numbering : UNNUMBERED))
            break;
        buffer_append(&parts->name, name, length);
        start_dotted_scope(parts);
        at = name + length + 1;
    }
    name_append(&parts->name, at + strspn(at, DIGITS));
    return parts->namespace_length;
}

/* The variants of a function with fused types have `__pyx_fuse_0_1` in front, or in the middle. */
static void drop_cython_variant(char *symbol)
{
    char *start = strstr(symbol, "__pyx_fuse_");
    if (!start)
        return;
    char *end = start + strlen("__pyx_fuse_");
    end += strspn(end, DIGITS);
    while (*end == '_' && isdigit((unsigned char)end[1]))
        end += 1 + strspn(end + 1, DIGITS);
    memmove(start, end, strlen(end) + 1);
}

static bool demangle_cython(const char *symbol, struct name_parts *parts)
{
    static const struct {
        const char *prefix;
        enum cython_numbering numbering;
    } forms[] = {
        {"__pyx_pw_", NUMBERED},                                     /* the wrapper that takes Python's arguments */
        {"__pyx_pf_", NUMBERED_BUT_FIRST}, {"__pyx_f_", UNNUMBERED}, /* cdef */
        {"__pyx_gb_", NUMBERED},                                     /* a generator's body */
        {"__pyx_getprop_", UNNUMBERED},    {"__pyx_setprop_", UNNUMBERED},
    };
    if (!text_starts_with(symbol, "__pyx_"))
        return false;
    scoped(memory) char *plain = xstrdup(symbol);
    drop_cython_variant(plain);
    name_append(&parts->instance, symbol);
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (text_starts_with(plain, forms[i].prefix))
            return append_cython_path(plain + strlen(forms[i].prefix), forms[i].numbering, parts);
    return false;
}

void demangle_languages(struct name_parts *parts)
{
    static bool (*const demanglers[])(const char *, struct name_parts *) = {demangle_ocaml, demangle_fortran,
                                                                            demangle_cython};
    for (size_t i = 0; i < COUNT_OF(demanglers); i++) {
        struct name_parts result = {0};
        bool is_done = demanglers[i](buffer_text(&parts->name), &result);
        name_parts_cleanup(is_done ? parts : &result);
        if (is_done) {
            *parts = result;
            return;
        }
    }
}
