/*
 * The layouts are those of pcHeader, moduledata, _func and inlinedCall in Go's runtime. The table counts addresses from
 * the start of Go's code and inline trees from the symbol go:func.*, and only moduledata says where those two are.
 * Go moves its fields with no change of the table's magic number, so each is checked against the table.
 */
#include "daemon/binary/elf/go_table.h"

#include <sys/param.h>

#include "daemon/binary/elf/relocations.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

enum {
    HEADER_CANDIDATES_MAX = 16,
    TEXT_SIZE_MAX = 8192,
    INLINED_CALLS_MAX = 1024,
    CHECKED_FUNCTIONS = 64,
    PCDATA_INLINE_INDEX = 2,
    FUNCDATA_INLINE_TREE = 3,
    /* Fields of moduledata, in words. */
    MODULE_LOWEST_PC = 20,
    MODULE_TEXT = 22,
    MODULE_FUNCDATA_FIRST = 38, /* in Go 1.18; it is 40 from 1.20, and 43 from 1.27 */
    MODULE_FUNCDATA_LAST = 54,
};

struct go_table {
    const struct elf_file *file;
    bool is_1_20, has_inline_trees;
    uint8_t quantum, word_size;
    uint64_t function_count;
    uint64_t module, text;
    struct reader names, unit_files, file_names, steps, functions, funcdata;
};

/* A function with what only naming needs. */
struct record {
    struct go_function function;
    struct go_steps files, lines, inlined_calls;
    struct reader inline_tree;
    uint32_t first_file, start_line;
};

static bool read_header(struct go_table *table, struct reader bytes)
{
    struct reader in = bytes;
    uint32_t magic = read_u32(&in);
    uint16_t padding = read_u16(&in);
    table->is_1_20 = magic == MAGIC_1_20;
    table->quantum = read_u8(&in);
    if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || padding || !table->quantum || read_u8(&in) != table->word_size)
        return false;
    table->function_count = read_unsigned(&in, table->word_size);
    read_bytes(&in, (size_t)2 * table->word_size); /* the number of files, and a field that Go 1.26 leaves empty */
    struct reader *parts[] = {&table->names, &table->unit_files, &table->file_names, &table->steps, &table->functions};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        *parts[i] = reader_from(bytes, read_unsigned(&in, table->word_size));
    return !in.overrun && table->function_count && table->function_count < reader_left(&table->functions) / 8;
}

/* Some linkers leave a pointer of a position-independent file to its relocation alone. */
static uint64_t module_pointer(const struct go_table *table, unsigned field)
{
    uint64_t address = table->module + (uint64_t)field * table->word_size;
    struct reader in = elf_file_bytes_at(table->file, address);
    uint64_t pointer = read_unsigned(&in, table->word_size);
    if (pointer)
        return pointer;
    struct relocations relocations = relocations_open(table->file, "dyn");
    for (size_t i = 0; i < relocations.count; i++) {
        struct relocation relocation = relocations_get(&relocations, i);
        if (relocation.address == address && relocation.kind == RELOCATION_RELATIVE)
            return relocation.addend;
    }
    return 0;
}

/* moduledata starts with a pointer to the header and the slices of the table's parts, whose lengths tell it. */
static bool is_module(const struct go_table *table, struct reader in)
{
    const struct reader *parts[] = {&table->names, &table->unit_files, &table->file_names, &table->steps,
                                    &table->functions};
    read_bytes(&in, table->word_size);
    for (size_t i = 0; i <= COUNT_OF(parts); i++) {
        read_bytes(&in, table->word_size);
        uint64_t length = read_unsigned(&in, table->word_size), capacity = read_unsigned(&in, table->word_size);
        if (!length || length != capacity)
            return false;
        if (i == COUNT_OF(parts))
            return length == table->function_count + 1;
        if (length > reader_left(parts[i]))
            return false;
    }
    return false;
}

static bool read_module(struct go_table *table, uint64_t header)
{
    struct elf_span data = elf_file_section_span(table->file, ".go.module");
    if (!reader_left(&data.bytes))
        data = elf_file_section_span(table->file, ".noptrdata");
    for (size_t offset = 0; offset < reader_left(&data.bytes); offset += table->word_size) {
        if (!is_module(table, reader_from(data.bytes, offset)))
            continue;
        table->module = data.address + offset;
        table->text = module_pointer(table, MODULE_TEXT);
        struct reader first_function = table->functions;
        return table->text && module_pointer(table, 0) == header &&
               module_pointer(table, MODULE_LOWEST_PC) == table->text + read_u32(&first_function);
    }
    return false;
}

static bool find_in_section(struct go_table *table, const char *name)
{
    struct elf_span span = elf_file_section_span(table->file, name);
    unsigned candidates = 0;
    for (size_t at = 0; at < reader_left(&span.bytes) && candidates < HEADER_CANDIDATES_MAX; at += table->word_size) {
        if (!read_header(table, reader_from(span.bytes, at)))
            continue;
        if (read_module(table, span.address + at))
            return true;
        candidates++;
    }
    return false;
}

/* Every step covers some code, so a function has no more of them than bytes. */
bool go_steps_next(struct go_steps *steps)
{
    uint32_t change = (uint32_t)read_uleb(&steps->rest);
    if ((!change && steps->has_begun) || steps->end >= steps->limit)
        return false;
    uint64_t length = (uint32_t)read_uleb(&steps->rest) * (uint64_t)steps->quantum;
    steps->has_begun = true;
    steps->value = (int32_t)((uint32_t)steps->value + ((change >> 1) ^ -(change & 1)));
    steps->start = steps->end;
    steps->end += MIN(length, steps->limit - steps->start);
    return length;
}

/* -1 if no step covers the address. */
static int32_t value_at(struct go_steps steps, uint64_t address)
{
    while (go_steps_next(&steps))
        if (address < steps.end)
            return steps.value;
    return -1;
}

static struct go_steps steps_at(const struct go_table *table, const struct go_function *function, uint32_t offset)
{
    struct reader bytes = offset ? reader_from(table->steps, offset) : reader_of(NULL, 0);
    return (struct go_steps){
        .end = function->start, .value = -1, .rest = bytes, .limit = function->end, .quantum = table->quantum};
}

static const char *text_at(struct reader texts, uint32_t offset)
{
    texts = reader_from(texts, offset);
    texts = read_part(&texts, MIN(reader_left(&texts), TEXT_SIZE_MAX));
    return read_string(&texts);
}

static uint32_t u32_at(struct reader in, uint64_t index)
{
    in = reader_from(in, index * 4);
    return read_u32(&in);
}

static uint64_t function_start(const struct go_table *table, uint64_t index)
{
    return table->text + u32_at(table->functions, 2 * index);
}

static bool read_record(const struct go_table *table, uint64_t index, struct record *record)
{
    struct go_function *function = &record->function;
    function->start = function_start(table, index);
    function->end = function_start(table, index + 1);
    struct reader in = reader_from(table->functions, u32_at(table->functions, 2 * index + 1));
    bool repeats_start = table->text + read_u32(&in) == function->start;
    function->name = text_at(table->names, read_u32(&in));
    read_u64(&in); /* the size of the arguments, and where deferred calls return */
    function->sp_steps = steps_at(table, function, read_u32(&in));
    record->files = steps_at(table, function, read_u32(&in));
    record->lines = steps_at(table, function, read_u32(&in));
    uint64_t pcdata_count = read_u32(&in);
    record->first_file = read_u32(&in);
    record->start_line = table->is_1_20 ? read_u32(&in) : 0;
    function->id = read_u8(&in);
    function->flags = read_u8(&in);
    read_u8(&in);
    uint8_t funcdata_count = read_u8(&in);
    record->inlined_calls = steps_at(table, function, u32_at(read_part(&in, 4 * pcdata_count), PCDATA_INLINE_INDEX));
    uint32_t tree = funcdata_count > FUNCDATA_INLINE_TREE ? u32_at(in, FUNCDATA_INLINE_TREE) : UINT32_MAX;
    record->inline_tree = reader_from(table->funcdata, tree);
    return !in.overrun && repeats_start && function->start < function->end;
}

void go_table_visit(const struct go_table *table, go_function_visitor *visit, void *context)
{
    uint64_t reached = 0;
    for (uint64_t i = 0; i < table->function_count; i++) {
        struct record record;
        if (read_record(table, i, &record) && record.function.start >= reached) {
            reached = record.function.end;
            visit(context, &record.function);
        }
    }
}

static bool find_record(const struct go_table *table, uint64_t address, struct record *record)
{
    uint64_t low = 0, high = table->function_count;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (function_start(table, middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && read_record(table, low - 1, record) && address < record->function.end;
}

static struct go_frame frame_at(const struct go_table *table, const struct record *record, uint64_t address)
{
    int32_t file = value_at(record->files, address), line = value_at(record->lines, address);
    uint32_t name = file < 0 ? UINT32_MAX : u32_at(table->unit_files, (uint64_t)record->first_file + (uint32_t)file);
    return (struct go_frame){record->function.name, text_at(table->file_names, name), (uint32_t)MAX(line, 0),
                             record->start_line};
}

/* Renames the frame after an inlined call, and gives an address that stands for the call in its caller. */
static bool read_inlined_call(const struct go_table *table, const struct record *record, uint32_t index,
                              struct go_frame *frame, uint64_t *call_site)
{
    struct reader in = reader_from(record->inline_tree, table->is_1_20 ? index * 16ULL + 4 : index * 20ULL + 12);
    uint32_t name_offset = read_u32(&in);
    const char *name = text_at(table->names, name_offset);
    *call_site = record->function.start + read_u32(&in);
    uint32_t start_line = table->is_1_20 ? read_u32(&in) : 0;
    if (in.overrun || !*name || (name_offset && name[-1]) || *call_site >= record->function.end)
        return false;
    frame->name = name;
    frame->start_line = start_line;
    return true;
}

bool go_table_visit_frames(const struct go_table *table, uint64_t address, go_frame_visitor *visit, void *context)
{
    struct record record;
    if (!find_record(table, address, &record) || !*record.function.name || value_at(record.lines, address) < 0)
        return false;
    /* A caller comes before its calls in the tree. */
    int32_t callee = INT32_MAX;
    for (unsigned depth = 0;; depth++) {
        struct go_frame frame = frame_at(table, &record, address);
        int32_t call = value_at(record.inlined_calls, address);
        if (call < 0) {
            visit(context, &frame);
            return true;
        }
        if (!table->has_inline_trees || call >= callee || depth == INLINED_CALLS_MAX ||
            !read_inlined_call(table, &record, (uint32_t)call, &frame, &address)) {
            /* The line is the inlined call's, so the function must not get it. */
            visit(context, &(struct go_frame){NULL, frame.file, frame.line, 0});
            visit(context, &(struct go_frame){record.function.name, "", 0, record.start_line});
            return true;
        }
        visit(context, &frame);
        callee = call;
    }
}

/* Counts the functions, of some that lie far apart, whose first inlined call reads as one, less those whose does not.
 */
static int score_inline_trees(const struct go_table *table, unsigned *tried)
{
    int score = 0;
    for (uint64_t i = 0; i < table->function_count; i += 1 + table->function_count / (4UL * CHECKED_FUNCTIONS)) {
        struct record record;
        if (!read_record(table, i, &record) || *tried == CHECKED_FUNCTIONS)
            continue;
        struct go_steps calls = record.inlined_calls;
        while (calls.value < 0 && go_steps_next(&calls))
            ;
        if (calls.value < 0)
            continue;
        struct go_frame frame = {0};
        uint64_t call_site = 0;
        bool is_call = read_inlined_call(table, &record, (uint32_t)calls.value, &frame, &call_site) &&
                       frame.name != (const char *)table->names.at &&
                       value_at(record.inlined_calls, call_site) < calls.value;
        score += is_call ? 1 : -1;
        ++*tried;
    }
    return score;
}

/* A program with no inlined call needs no trees. */
static bool find_inline_trees(struct go_table *table)
{
    for (unsigned field = MODULE_FUNCDATA_FIRST; field <= MODULE_FUNCDATA_LAST; field++) {
        table->funcdata = elf_file_bytes_at(table->file, module_pointer(table, field));
        unsigned tried = 0;
        int score = score_inline_trees(table, &tried);
        if (4 * score >= 3 * (int)tried)
            return true;
    }
    return false;
}

struct go_table *go_table_open(const struct elf_file *file)
{
    GElf_Shdr header;
    if (!elf_file_section(file, ".noptrdata", &header))
        return NULL;
    /* Before Go 1.26, a position-independent file keeps the table among other data. */
    static const char *const homes[] = {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"};
    struct go_table table = {.file = file, .word_size = elf_file_word_size(file)};
    for (size_t i = 0; i < COUNT_OF(homes); i++) {
        if (find_in_section(&table, homes[i])) {
            table.has_inline_trees = find_inline_trees(&table);
            return xmemdup(&table, sizeof(table));
        }
    }
    return NULL;
}

void go_table_close(struct go_table *table)
{
    free(table);
}

bool go_table_is_unknown(const struct elf_file *file)
{
    GElf_Shdr header;
    scoped(go_table) struct go_table *table = go_table_open(file);
    return table ? !table->has_inline_trees : elf_file_section(file, ".go.buildinfo", &header) != NULL;
}
