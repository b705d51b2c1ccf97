#include "daemon/runtimes/jit_frames.h"

#include "common/buffer.h"
#include "common/text.h"

struct jit_function {
    struct buffer name, namespace_name;
    const char *instance, *file;
    uint32_t line; /* of its definition */
};

/* Cuts `:NUMBER` off the end. 0 if there is none. */
static uint32_t take_number(char *text)
{
    char *colon = strrchr(text, ':');
    if (!colon || !colon[1] || colon[1 + strspn(colon + 1, "0123456789")])
        return 0;
    *colon = 0;
    return (uint32_t)strtoul(colon + 1, NULL, 10);
}

/* Both a name, such as `get size`, and a path may have spaces. */
static char *space_before_script(char *text)
{
    static const char *const starts[] = {" file://", " node:", " /"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (strstr(text, starts[i]))
            return strstr(text, starts[i]);
    return strrchr(text, ' ');
}

/* `JS:*name /path/x.js:10:3`, where the sign is the tier. */
static bool split_v8(char *text, struct jit_function *out)
{
    static const char *const kinds[] = {"JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Script:", "Eval:"};
    size_t kind = 0;
    while (kind < COUNT_OF(kinds) && !text_starts_with(text, kinds[kind]))
        kind++;
    if (kind == COUNT_OF(kinds))
        return false;
    char *name = text + strlen(kinds[kind]);
    name += strspn(name, "~^+*'");
    char *space = space_before_script(name);
    uint32_t last = space ? take_number(space) : 0, before = last ? take_number(space) : 0;
    if (last) {
        *space = 0;
        out->file = space + (text_starts_with(space + 1, "file://") ? strlen(" file://") : 1);
        out->line = before ? before : last;
    }
    if (*name)
        buffer_put(&out->name, name);
    else
        buffer_printf(&out->name, "(anonymous %s:%u)", basename(out->file), out->line);
    return true;
}

/* `instance int32 [Assembly] Name.Space.Type`1[Argument]::Method(int32)[Tier]` */
static bool split_dotnet(char *text, struct jit_function *out)
{
    char *method = strstr(text, "::"), *end = strrchr(text, ')'), *type = NULL;
    for (char *at = text; method && (at = strstr(at, "] ")) && at < method;)
        type = at += 2;
    if (!type || !end || end < method || !strchr(method, '(') || (end[1] && end[1] != '['))
        return false;
    end[1] = 0;
    out->instance = type;
    int depth = 0;
    for (const char *at = type; at < method; at++) {
        depth += *at == '[';
        if (!depth && *at == '.') {
            out->namespace_name.count = 0;
            buffer_append(&out->namespace_name, out->name.at, out->name.count);
        }
        if (!depth)
            buffer_append(&out->name, at, 1);
        depth -= *at == ']';
    }
    buffer_append(&out->name, method, strcspn(method, "("));
    return true;
}

uint32_t jit_frame_store(struct store_writer *store, uint32_t module, uint64_t offset, const char *text)
{
    scoped(memory) char *copy = xstrdup(text);
    char *place = copy, *name = strsep(&place, "\n");
    struct jit_function parts = {.instance = "", .file = ""};
    /* V8's lines are of no use: they are shifted to suit `perf inject`, and include those of inlined functions. */
    if (split_v8(name, &parts))
        place = NULL;
    else if (!split_dotnet(name, &parts))
        buffer_put(&parts.name, name);
    struct frame frame = {.file = *parts.file ? store_add_file(store, parts.file) : 0};
    frame.function = store_add_function(store, &(struct function){buffer_text(&parts.name), parts.instance, "",
                                                                  buffer_text(&parts.namespace_name), module,
                                                                  frame.file, parts.line, false});
    if (place) {
        frame.line = (uint32_t)strtoul(place, &place, 10);
        frame.file = store_add_file(store, place + 1);
    }
    vector_free(&parts.name);
    vector_free(&parts.namespace_name);
    return store_set_location(store, &(struct location){module, 1, &frame, offset, false});
}
