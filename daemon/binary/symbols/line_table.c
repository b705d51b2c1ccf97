/* The format is that of DWARF 5, section 6.2. */
#include "daemon/binary/symbols/line_table.h"

#include <dwarf.h>
#include <limits.h>
#include <sys/param.h>

enum {
    FILES_MAX = 1 << 20,
};

struct file_entry {
    const char *name;
    uint32_t directory;
    uint32_t path; /* in the pool, once asked for */
    uint64_t md5;
};

struct file_entries {
    VECTOR_FIELDS(struct file_entry);
};

struct line_table {
    struct string_pool *paths;
    struct file_entries directories, files;
    struct reader program, operand_counts;
    uint8_t offset_size, instruction_size, line_range, opcode_base;
    int8_t line_base;
    bool is_indexed, is_merged;
    struct line_index index;
};

static const char *string_at(struct reader strings, uint64_t offset)
{
    return offset < reader_left(&strings) ? (const char *)strings.at + offset : "";
}

static void read_field(const struct line_table *table, const struct dwarf_image *image, struct reader *in,
                       struct reader *format, struct file_entry *entry)
{
    uint64_t content = read_uleb(format), form = read_uleb(format), number = 0;
    const char *text = "";
    if (form == DW_FORM_string)
        text = read_string(in);
    else if (form == DW_FORM_line_strp || form == DW_FORM_strp)
        text = string_at(image->sections[form == DW_FORM_strp ? DEBUG_STR : DEBUG_LINE_STR],
                         read_unsigned(in, table->offset_size));
    else if (form == DW_FORM_udata)
        number = read_uleb(in);
    else if (form == DW_FORM_data1 || form == DW_FORM_data2 || form == DW_FORM_data4)
        number = read_unsigned(in, form == DW_FORM_data1 ? 1 : form == DW_FORM_data2 ? 2 : 4);
    else if (form == DW_FORM_data8 || form == DW_FORM_data16)
        number = read_u64(in);
    else if (form == DW_FORM_block)
        read_bytes(in, read_uleb(in));
    else
        reader_fail(in);
    read_bytes(in, form == DW_FORM_data16 ? 8 : 0);
    if (content == DW_LNCT_path)
        entry->name = text;
    else if (content == DW_LNCT_directory_index)
        entry->directory = (uint32_t)number;
    else if (content == DW_LNCT_MD5)
        entry->md5 = number;
}

static void read_entries(const struct line_table *table, const struct dwarf_image *image, struct reader *in,
                         struct file_entries *entries)
{
    unsigned field_count = read_u8(in);
    const struct reader formats = *in;
    for (unsigned i = 0; i < 2 * field_count; i++)
        read_uleb(in);
    uint64_t count = read_uleb(in);
    if (count > MIN(reader_left(in), FILES_MAX))
        reader_fail(in);
    else
        vector_reserve(entries, count);
    while (entries->count < count && !in->overrun) {
        struct file_entry entry = {.name = ""};
        struct reader format = formats;
        for (unsigned i = 0; i < field_count; i++)
            read_field(table, image, in, &format, &entry);
        vector_push(entries, entry);
    }
}

/* Before DWARF 5, directory 0 and file 0 are left out. */
static void read_old_entries(struct line_table *table, struct reader *in, const char *directory)
{
    vector_push(&table->directories, {.name = directory});
    for (const char *name; table->directories.count < FILES_MAX && *(name = read_string(in));)
        vector_push(&table->directories, {.name = name});
    vector_push(&table->files, {.name = ""});
    for (const char *name; table->files.count < FILES_MAX && *(name = read_string(in));) {
        vector_push(&table->files, {.name = name, .directory = (uint32_t)read_uleb(in)});
        read_uleb(in); /* time */
        read_uleb(in); /* size */
    }
}

struct line_table *line_table_new(const struct dwarf_image *image, uint64_t offset, const char *directory,
                                  struct string_pool *paths, size_t *bytes_read)
{
    struct line_table *table = xcalloc(1, sizeof(*table));
    table->paths = paths;
    struct reader section = reader_from(image->sections[DEBUG_LINE], offset);
    uint64_t length = read_u32(&section);
    table->offset_size = length == UINT32_MAX ? 8 : 4;
    struct reader body = read_part(&section, length == UINT32_MAX ? read_u64(&section) : length);
    *bytes_read += reader_left(&body);
    if (*bytes_read > reader_left(&image->sections[DEBUG_LINE]))
        reader_fail(&body);
    uint16_t version = read_u16(&body);
    read_bytes(&body, version >= 5 ? 2 : 0); /* address and segment sizes */
    struct reader header = read_part(&body, read_unsigned(&body, table->offset_size));
    table->instruction_size = read_u8(&header);
    read_bytes(&header, version >= 4 ? 2 : 1); /* operations an instruction, and is_stmt */
    table->line_base = (int8_t)read_u8(&header);
    table->line_range = read_u8(&header);
    table->opcode_base = read_u8(&header);
    table->operand_counts = read_part(&header, table->opcode_base - 1U);
    if (version >= 5) {
        read_entries(table, image, &header, &table->directories);
        read_entries(table, image, &header, &table->files);
    } else {
        read_old_entries(table, &header, directory);
    }
    bool is_sound = !header.overrun && version >= 2 && version <= 5 && table->line_range;
    table->program = reader_of(is_sound ? body.at : NULL, MIN(reader_left(&body), UINT32_MAX));
    table->files.count = is_sound ? table->files.count : 0;
    return table;
}

void line_table_free(struct line_table *table)
{
    vector_free(&table->directories);
    vector_free(&table->files);
    line_index_cleanup(&table->index);
    free(table);
}

/* `..` is resolved, so that a header has one path whichever folder it was included from. */
static void append_path(struct buffer *path, const char *more)
{
    const char *end = more + strnlen(more, PATH_MAX);
    if (more[0] == '/') {
        path->count = 0;
        buffer_append(path, "/", 1);
    }
    for (const char *step = more, *after; step < end; step = after + 1) {
        after = memchr(step, '/', (size_t)(end - step));
        after = after ? after : end;
        size_t length = (size_t)(after - step);
        if (!length || (length == 1 && step[0] == '.'))
            continue;
        const char *text = buffer_text(path), *slash = memrchr(text, '/', path->count),
                   *last = slash ? slash + 1 : text;
        if (length == 2 && !memcmp(step, "..", 2) && path->count && strcmp(last, "..") != 0) {
            path->count = slash == text ? 1 : slash ? (size_t)(slash - text) : 0;
            continue;
        }
        buffer_append(path, "/", *last ? 1 : 0);
        buffer_append(path, step, length);
    }
}

/* The pool has `MD5:PATH`, so that two versions of one path have two ids. */
static void join_path(struct line_table *table, struct file_entry *file)
{
    scoped(vector) struct buffer path = {0};
    if (file->directory < table->directories.count) {
        append_path(&path, table->directories.at[0].name);
        append_path(&path, file->directory ? table->directories.at[file->directory].name : "");
    }
    append_path(&path, file->name);
    scoped(memory) char *both = xasprintf("%lx:%s", file->md5, buffer_text(&path));
    file->path = string_pool_intern(table->paths, both);
}

struct source_version line_table_version(const struct string_pool *paths, uint32_t file)
{
    char *colon = NULL;
    uint64_t md5 = file ? strtoull(string_pool_text(paths, file), &colon, 16) : 0;
    return (struct source_version){colon ? colon + 1 : "", md5};
}

uint32_t line_table_file(struct line_table *table, uint64_t number)
{
    if (number >= table->files.count)
        return 0;
    struct file_entry *file = &table->files.at[number];
    if (!file->path && file->name[0])
        join_path(table, file);
    return file->path;
}

enum event {
    NO_ROW,
    ROW,
    END_OF_SEQUENCE,
};

static inline enum event run_extended_opcode(struct reader operation, struct line_row *row)
{
    uint8_t opcode = read_u8(&operation);
    if (opcode == DW_LNE_set_address)
        row->address = read_unsigned(&operation, reader_left(&operation));
    return opcode == DW_LNE_end_sequence ? END_OF_SEQUENCE : NO_ROW;
}

/* The reader must not be empty. Inlined, so that the reader and the row stay in registers. */
__attribute__((always_inline)) static inline enum event run_opcode(const struct line_table *table, struct reader *in,
                                                                   struct line_row *row)
{
    uint8_t opcode = *in->at++;
    if (opcode >= table->opcode_base) {
        uint8_t both = opcode - table->opcode_base;
        row->address += (uint64_t)(both / table->line_range) * table->instruction_size;
        row->line += (uint32_t)(table->line_base + both % table->line_range);
        return ROW;
    }
    switch (opcode) {
    case 0:
        return run_extended_opcode(read_part(in, read_uleb(in)), row);
    case DW_LNS_copy:
        return ROW;
    case DW_LNS_advance_pc:
        row->address += read_uleb(in) * table->instruction_size;
        break;
    case DW_LNS_advance_line:
        row->line += (uint32_t)read_sleb(in);
        break;
    case DW_LNS_set_file:
        row->file = (uint32_t)read_uleb(in);
        break;
    case DW_LNS_const_add_pc:
        row->address += (uint64_t)((UINT8_MAX - table->opcode_base) / table->line_range) * table->instruction_size;
        break;
    case DW_LNS_fixed_advance_pc:
        row->address += read_u16(in);
        break;
    default:
        for (unsigned i = table->operand_counts.at[opcode - 1]; i; i--)
            read_uleb(in);
    }
    return NO_ROW;
}

/* Returns what follows the sequence. */
static struct reader read_sequence(struct line_table *table, struct reader in, struct line_index *index)
{
    struct line_row row = {.file = 1, .line = 1}, before = {0};
    bool has_begun = false, is_discarded = false;
    for (enum event event = NO_ROW; event != END_OF_SEQUENCE && reader_left(&in);) {
        event = run_opcode(table, &in, &row);
        if (event == NO_ROW)
            continue;
        if (!has_begun) /* linkers put what they discard at 0 or at -1 */
            is_discarded = !row.address || row.address == UINT64_MAX;
        else if (!is_discarded && before.address < row.address)
            line_index_add(index, (struct line_row){before.address, line_table_file(table, before.file), before.line},
                           row.address);
        before = row;
        has_begun = true;
    }
    return in;
}

static void read_rows(struct line_table *table, struct line_index *index)
{
    for (struct reader in = table->program; reader_left(&in);)
        in = read_sequence(table, in, index);
}

const struct line_index *line_table_index(struct line_table *table)
{
    if (!table->is_indexed) {
        read_rows(table, &table->index);
        line_index_seal(&table->index);
        table->is_indexed = true;
    }
    return &table->index;
}

void line_table_merge_into(struct line_table *table, struct line_index *index)
{
    if (!table->is_merged)
        read_rows(table, index);
    table->is_merged = true;
}
