#include "daemon/binary/symbols/symbol_table.h"

#include <sys/param.h>

#include "common/hash.h"
#include "common/id_map.h"
#include "daemon/binary/elf/frame_entries.h"
#include "daemon/binary/symbols/demangle.h"
#include "daemon/binary/symbols/range_index.h"
#include "daemon/binary/symbols/symbol_section.h"

/* A symbol's id is its index in its section, times SOURCE_COUNT, plus its source. */
enum source {
    SOURCE_DYNAMIC,
    SOURCE_FULL,
    SOURCE_MINI,
    SOURCE_COUNT,
};

enum {
    SYMBOLS_MAX = 1 << 24,
    VERSION_HIDDEN = 0x8000,
};

struct symbol_table {
    const struct elf_file *binary;
    struct symbol_section sources[SOURCE_COUNT];
    struct reader versions; /* of the dynamic symbols */
    bool has_symbols, has_fdes;
    struct range_index sized;
    struct range_index sizeless; /* each reaches to the next one, or to the end of its section */
    struct range_index fdes;
    struct id_map aliases; /* the hash of a name that shares its code -> a symbol of that code */
};

struct symbol_table *symbol_table_new(const struct elf_file *binary, const struct elf_file *debug,
                                      const struct elf_file *mini_debug)
{
    struct symbol_table *table = xcalloc(1, sizeof(*table));
    table->binary = binary;
    table->versions = elf_file_section_span(binary, ".gnu.version").bytes;
    table->sources[SOURCE_DYNAMIC] = symbol_section_open(binary, ".dynsym");
    struct symbol_section own = symbol_section_open(binary, ".symtab"), other = symbol_section_open(debug, ".symtab");
    table->sources[SOURCE_FULL] = other.count > own.count ? other : own;
    table->sources[SOURCE_MINI] = symbol_section_open(mini_debug, ".symtab");
    return table;
}

void symbol_table_free(struct symbol_table *table)
{
    vector_free(&table->sized);
    vector_free(&table->sizeless);
    vector_free(&table->fdes);
    id_map_free(&table->aliases);
    free(table);
}

static GElf_Sym symbol_of(const struct symbol_table *table, uint32_t id)
{
    return symbol_section_get(&table->sources[id % SOURCE_COUNT], id / SOURCE_COUNT);
}

static const char *name_of(const struct symbol_table *table, uint32_t id)
{
    return symbol_section_name(&table->sources[id % SOURCE_COUNT], id / SOURCE_COUNT);
}

/* Lower is better. Exported names come first, so that a debug file does not rename what had a name without it. */
static uint64_t alias_rank(const struct symbol_table *table, uint32_t id, size_t length)
{
    const char *name = name_of(table, id);
    bool is_exported = id % SOURCE_COUNT == SOURCE_DYNAMIC;
    struct reader version = reader_from(table->versions, id / SOURCE_COUNT * sizeof(GElf_Versym));
    bool is_obsolete = is_exported && (read_u16(&version) & VERSION_HIDDEN);
    uint64_t underscores = 0;
    while (underscores < 3 && name[underscores] == '_')
        underscores++;
    GElf_Sym symbol = symbol_of(table, id);
    uint64_t binding = GELF_ST_BIND(symbol.st_info) == STB_LOCAL ? 2 : GELF_ST_BIND(symbol.st_info) == STB_WEAK;
    uint64_t is_label = GELF_ST_TYPE(symbol.st_info) == STT_NOTYPE;
    return (uint64_t)!is_exported << 40 | (uint64_t)is_obsolete << 39 | is_label << 38 | underscores << 36 |
           binding << 34 | length;
}

static uint32_t choose_alias(void *context, uint32_t earlier, uint32_t later)
{
    struct symbol_table *table = context;
    const char *first = name_of(table, earlier), *second = name_of(table, later);
    size_t first_length = symbol_stem_length(first), second_length = symbol_stem_length(second);
    int order = COMPARE(alias_rank(table, earlier, first_length), alias_rank(table, later, second_length));
    int spelling = strncmp(first, second, MAX(first_length, second_length));
    bool keeps_first = (order ? order : spelling) <= 0;
    /* Mangled aliases are either variants of one constructor, or different functions that were folded. */
    if (spelling && !symbol_is_mangled(first))
        id_map_set(&table->aliases,
                   keeps_first ? hash_bytes(second, second_length, 0) : hash_bytes(first, first_length, 0), earlier);
    return keeps_first ? earlier : later;
}

/* `$x` and `$d` mark arm64's code and data, and `.L` starts an assembler's private label. */
static bool is_marker(const char *name)
{
    return !name[0] || name[0] == '$' || name[0] == '.';
}

static void index_symbol(struct symbol_table *table, uint32_t id)
{
    GElf_Sym symbol = symbol_of(table, id);
    int type = GELF_ST_TYPE(symbol.st_info);
    bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC;
    if (symbol.st_shndx == SHN_UNDEF || !symbol.st_name || (!is_function && type != STT_NOTYPE))
        return;
    GElf_Shdr home = {0};
    if (!is_function || !symbol.st_size) {
        gelf_getshdr(elf_getscn(table->sources[id % SOURCE_COUNT].file->elf, symbol.st_shndx), &home);
        if (!(home.sh_flags & SHF_EXECINSTR) || symbol.st_value < home.sh_addr || is_marker(name_of(table, id)))
            return;
    }
    if (symbol.st_size)
        range_index_add(&table->sized, symbol.st_value, symbol.st_value + symbol.st_size, id);
    else
        range_index_add(&table->sizeless, symbol.st_value, home.sh_addr + home.sh_size, id);
}

static void index_symbols(struct symbol_table *table)
{
    for (enum source source = 0; source < SOURCE_COUNT; source++)
        for (uint32_t i = 1; i < MIN(table->sources[source].count, SYMBOLS_MAX); i++)
            index_symbol(table, i * SOURCE_COUNT + source);
    range_index_seal(&table->sized, choose_alias, table);
    range_index_seal(&table->sizeless, choose_alias, table);
    table->has_symbols = true;
}

/* One that a symbol covers is never asked for. */
static void add_fde(void *context, const struct fde *fde)
{
    struct symbol_table *table = context;
    struct range symbol;
    if (!range_index_find(&table->sized, fde->start, &symbol) || symbol.end < fde->end)
        range_index_add(&table->fdes, fde->start, fde->end, 0);
}

static bool find_fde(struct symbol_table *table, uint64_t address, struct range *fde)
{
    if (!table->has_fdes) {
        frame_entries_visit(table->binary, add_fde, table);
        elf_file_rest(table->binary);
        range_index_seal(&table->fdes, NULL, NULL);
        table->has_fdes = true;
    }
    return range_index_find(&table->fdes, address, fde);
}

/* A symbol with no size proves nothing about the code after it, unless an FDE or a complete table bounds that code. */
static const char *find_sizeless(struct symbol_table *table, uint64_t address, uint64_t last_sized_end)
{
    struct range label, fde;
    if (!range_index_find(&table->sizeless, address, &label))
        return NULL;
    if (find_fde(table, address, &fde)) {
        bool starts_fde = range_index_find(&table->sizeless, fde.start, &label) && label.start == fde.start;
        return starts_fde ? name_of(table, label.value) : NULL;
    }
    bool is_unbroken = MAX(fde.end, last_sized_end) <= label.start;
    return is_unbroken && table->sources[SOURCE_FULL].count ? name_of(table, label.value) : NULL;
}

/* `_IO_new_fclose.cold` belongs to the function that is shown as `fclose`. */
static const char *owner_of_part(const struct symbol_table *table, const char *name)
{
    size_t length = symbol_stem_length(name);
    uint32_t alias = name[length] == '.' ? id_map_get(&table->aliases, hash_bytes(name, length, 0)) : 0;
    struct range owner;
    if (alias && range_index_find(&table->sized, symbol_of(table, alias).st_value, &owner))
        return name_of(table, owner.value);
    return name;
}

const char *symbol_table_find(struct symbol_table *table, uint64_t address)
{
    if (!table->has_symbols)
        index_symbols(table);
    struct range symbol;
    const char *name = range_index_find(&table->sized, address, &symbol) ? name_of(table, symbol.value)
                                                                         : find_sizeless(table, address, symbol.end);
    return name && *name ? owner_of_part(table, name) : NULL;
}

uint64_t symbol_table_code_start(struct symbol_table *table, uint64_t address)
{
    struct range fde;
    return find_fde(table, address, &fde) ? fde.start : address;
}
