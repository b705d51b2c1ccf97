#include "daemon/binary/jit/jit_frames.h"

#include "common/text.h"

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
static bool split_v8(char *text, struct jit_name_parts *parts, struct source_frame *out)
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
        out->definition_file = space + (text_starts_with(space + 1, "file://") ? strlen(" file://") : 1);
        out->definition_line = before ? before : last;
    }
    if (*name)
        buffer_put(&parts->name, name);
    else
        buffer_printf(&parts->name, "(anonymous %s:%u)", basename(out->definition_file), out->definition_line);
    return true;
}

/* `instance int32 [Assembly] Name.Space.Type`1[Argument]::Method(int32)[Tier]` */
static bool split_dotnet(char *text, struct jit_name_parts *parts, struct source_frame *out)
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
            parts->namespace_name.count = 0;
            buffer_append(&parts->namespace_name, parts->name.at, parts->name.count);
        }
        if (!depth)
            buffer_append(&parts->name, at, 1);
        depth -= *at == ']';
    }
    buffer_append(&parts->name, method, strcspn(method, "("));
    return true;
}

struct source_frame jit_frame_parse(char *text, struct jit_name_parts *parts)
{
    char *place = text, *name = strsep(&place, "\n");
    struct source_frame frame = {.instance = "", .linkage_name = "", .definition_file = ""};
    parts->name.count = parts->namespace_name.count = 0;
    /* V8's lines are of no use: they are shifted to suit `perf inject`, and include those of inlined functions. */
    if (split_v8(name, parts, &frame))
        place = NULL;
    else if (!split_dotnet(name, parts, &frame))
        buffer_put(&parts->name, name);
    frame.name = buffer_text(&parts->name);
    frame.namespace_name = buffer_text(&parts->namespace_name);
    frame.line = place ? (uint32_t)strtoul(place, &place, 10) : 0;
    frame.file = place ? place + 1 : frame.definition_file;
    return frame;
}

void jit_name_parts_cleanup(struct jit_name_parts *parts)
{
    vector_free(&parts->name);
    vector_free(&parts->namespace_name);
}
