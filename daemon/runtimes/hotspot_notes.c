#include "daemon/runtimes/hotspot_notes.h"

#include "bpf/runtimes/hotspot_layout.h"
#include "common/error.h"
#include "daemon/runtimes/hotspot_tables.h"

static uint32_t read_step(struct reader *in, uint32_t excluded)
{
    uint32_t value = vm_read_packed(in, excluded);
    return value >> 1 ^ -(value & 1);
}

/* The table is pairs of steps, in bytecodes and lines, that fit a byte or follow an escape. They are in no order. */
uint32_t hotspot_find_line(const struct code_parts *code, uint32_t position)
{
    if (!position)
        return 0;
    struct reader in = code->at[JAVA_LINES];
    uint32_t index = 0, line = 0, best_index = 0, best_line = 0, wanted = position - 1;
    for (uint8_t byte; (byte = read_u8(&in));) {
        index += byte == JAVA_LINE_ESCAPE ? read_step(&in, code->head->number) : byte >> 3;
        line += byte == JAVA_LINE_ESCAPE ? read_step(&in, code->head->number) : byte & 7;
        if (index == wanted)
            return line;
        if (index < wanted && index >= best_index) {
            best_index = index;
            best_line = line;
        }
    }
    return in.overrun ? 0 : best_line;
}

static void add_dotted(struct buffer *out, const uint8_t *from, const uint8_t *to)
{
    for (; from < to; from++)
        vector_push(out, *from == '/' ? '.' : *from);
}

static const uint8_t *after_package(const uint8_t *from, const uint8_t *to)
{
    const uint8_t *slash = memrchr(from, '/', (size_t)(to - from));
    return slash ? slash + 1 : from;
}

/* `(I[Ljava/lang/String;)V` gives `(int, String[])`. */
static void add_parameters(struct buffer *out, struct reader in)
{
    static const char letters[] = "BCDFIJSZ";
    static const char *const types[] = {"byte", "char", "double", "float", "int", "long", "short", "boolean"};
    read_u8(&in);
    buffer_put(out, "(");
    for (uint8_t letter, dimensions = 0, count = 0; (letter = read_u8(&in)) && letter != ')';) {
        const uint8_t *end = letter == 'L' ? memchr(in.at, ';', reader_left(&in)) : NULL;
        dimensions += letter == '[';
        if (!end && !strchr(letters, letter))
            continue;
        buffer_put(out, count++ ? ", " : "");
        if (end)
            add_dotted(out, after_package(in.at, end), end);
        else
            buffer_put(out, types[strchr(letters, letter) - letters]);
        in.at = end ? end + 1 : in.at;
        for (; dimensions; dimensions--)
            buffer_put(out, "[]");
    }
    buffer_put(out, ")");
}

/* Without the address and the serial number that tell hidden classes apart, which differ from run to run. */
static const uint8_t *end_of_class(struct reader name)
{
    const uint8_t *lambda = memmem(name.at, reader_left(&name), "$$Lambda", strlen("$$Lambda"));
    const uint8_t *address = memmem(name.at, reader_left(&name), "+0x", strlen("+0x"));
    if (!lambda)
        return address ? address : name.end;
    const uint8_t *serial = lambda + strlen("$$Lambda"), *at = serial;
    /* Before JDK 15 there is only the serial number. */
    if (at < name.end && *at == '$')
        for (at++; at < name.end && *at >= '0' && *at <= '9';)
            at++;
    return address || at == name.end ? serial : name.end;
}

/*
 * The JVM's modified UTF-8 has a pair of surrogates, of three bytes each, for a character above U+FFFF. Its two bytes
 * for NUL stay, since a name cannot hold that character.
 */
static void join_surrogates(struct buffer *text)
{
    size_t kept = 0;
    for (size_t i = 0; i < text->count;) {
        const uint8_t *at = (const uint8_t *)text->at + i;
        if (text->count - i < 6 || at[0] != 0xed || at[1] >> 4 != 0xa || at[3] != 0xed || at[4] >> 4 != 0xb) {
            text->at[kept++] = text->at[i++];
            continue;
        }
        uint32_t code = 0x10000 + ((at[1] & 15U) << 16 | (at[2] & 63U) << 10 | (at[4] & 15U) << 6 | (at[5] & 63U));
        const uint8_t joined[] = {(uint8_t)(0xf0 | code >> 18), 0x80 | (code >> 12 & 63), 0x80 | (code >> 6 & 63),
                                  0x80 | (code & 63)};
        memcpy(text->at + kept, joined, sizeof(joined));
        kept += sizeof(joined);
        i += 6;
    }
    text->count = kept;
}

static void describe_method(const struct code_parts *code, struct runtime_function *out)
{
    const uint8_t *start = code->at[JAVA_CLASS].at, *end = end_of_class(code->at[JAVA_CLASS]);
    const uint8_t *simple_name = after_package(start, end);
    out->origin = ORIGIN_JIT;
    out->first_line = hotspot_find_line(code, 1);
    buffer_put(&out->module, "[java]");
    add_dotted(&out->namespace_name, start, simple_name - (simple_name > start));
    add_dotted(&out->name, start, end);
    buffer_put(&out->name, ".");
    buffer_append(&out->name, code->at[JAVA_NAME].at, reader_left(&code->at[JAVA_NAME]));
    buffer_append(&out->instance, out->name.at, out->name.count);
    add_parameters(&out->instance, code->at[JAVA_SIGNATURE]);
    if (reader_left(&code->at[JAVA_FILE]))
        buffer_append(&out->file, start, (size_t)(simple_name - start));
    buffer_append(&out->file, code->at[JAVA_FILE].at, reader_left(&code->at[JAVA_FILE]));
    join_surrogates(&out->name);
    join_surrogates(&out->instance);
    join_surrogates(&out->namespace_name);
    join_surrogates(&out->file);
}

static void describe_stand_in(const char *name, struct runtime_function *out)
{
    out->origin = ORIGIN_JIT;
    buffer_put(&out->module, "[java]");
    buffer_put(&out->name, name);
}

static void describe_unrecognised_scopes(struct runtime_function *out)
{
    static bool has_logged;
    if (!has_logged)
        log_line("a JVM's tables of inlined methods are not recognised, so those read " UNRECOGNISED_INLINING);
    has_logged = true;
    describe_stand_in(UNRECOGNISED_INLINING, out);
}

void hotspot_describe(const struct code_parts *code, struct runtime_function *out)
{
    if (code->head->form == JAVA_METHOD) {
        describe_method(code, out);
        return;
    }
    if (code->head->form == JAVA_UNRECOGNISED_SCOPES) {
        describe_unrecognised_scopes(out);
        return;
    }
    if (code->head->form == JAVA_OMITTED_SCOPES) {
        describe_stand_in(MISSING_FRAMES, out);
        return;
    }
    struct reader name = code->at[JAVA_NAME];
    out->origin = ORIGIN_NATIVE;
    buffer_put(&out->module, "[jvm]");
    buffer_printf(&out->name, "[%.*s]", (int)reader_left(&name), (const char *)name.at);
}
