/* libdw opens a .dwo by itself when asked for a skeleton's "subdie", so no call here asks for one. */
#include "daemon/binary/symbols/dwarf_units.h"

#include <dwarf.h>
#include <limits.h>

#include "daemon/binary/elf/debug_section.h"
#include "daemon/binary/symbols/debug_search.h"
#include "daemon/binary/symbols/dwarf_package.h"

enum {
    SPLIT_FILES_MAX = 4096,
    WHOLE_SIZE_MAX = 32 << 20,
};

struct dwarf_file {
    struct elf_file *owned; /* NULL for the main file, and for a part of the package */
    struct dwarf_image image;
    size_t line_bytes_read;
};

struct dwarf_unit {
    struct dwarf_units *units;
    struct dwarf_file *file;
    Dwarf_Die root;
    struct dwarf_unit *split;    /* of a skeleton, if it was found */
    struct dwarf_unit *skeleton; /* of a split unit */
    uint64_t line_offset;
    uint32_t directory;
    struct scope_index scopes;
    bool has_lines, has_scopes, has_namespaces;
};

struct code_unit {
    Dwarf_Off root;
    struct dwarf_unit *unit; /* once it is needed */
};

struct dwarf_units {
    const char *path;
    const struct debug_files *debug_files;
    struct dwarf_file main, shared;
    VECTOR(struct dwarf_file *) split_files;
    struct dwarf_package package;
    bool sought_package;
    struct range_index code; /* address -> place in `code_units` */
    VECTOR(struct code_unit) code_units;
    VECTOR(struct dwarf_unit *) units;
    struct id_map unit_ids; /* by libdw's handle */
    VECTOR(struct line_table *) line_tables;
    struct id_map line_table_ids; /* by the address of their bytes: units can share one */
    struct string_pool *texts;
    struct range_budget budget;
};

static void extend_budget(struct dwarf_units *units, const struct dwarf_image *image)
{
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++)
        units->budget.left += reader_left(&image->sections[i]);
}

static void load_file(struct dwarf_units *units, struct dwarf_file *file, const struct elf_file *elf,
                      const char *suffix)
{
    dwarf_image_load(&file->image, elf, suffix, &units->debug_files->cache);
    extend_budget(units, &file->image);
}

static void close_file(struct dwarf_file *file)
{
    dwarf_image_cleanup(&file->image);
    elf_file_cleanup(&file->owned);
    file->owned = NULL;
}

/* From the units themselves: .debug_aranges leaves out those of clang. */
static void index_code(struct dwarf_units *units)
{
    Dwarf_Die root;
    Dwarf_CU *handle = NULL;
    while (!dwarf_get_units(units->main.image.dwarf, handle, &handle, NULL, NULL, &root, NULL))
        if (root.addr && scope_add_ranges(&root, 0, &units->budget, &units->code, (uint32_t)units->code_units.count))
            vector_push(&units->code_units, {.root = dwarf_dieoffset(&root)});
    range_index_seal(&units->code, NULL, NULL);
}

struct dwarf_units *dwarf_units_open(const struct elf_file *file, const char *path, const struct debug_files *files,
                                     struct string_pool *texts)
{
    if (!debug_section_exists(file, ".debug_info"))
        return NULL;
    struct dwarf_units *units = xcalloc(1, sizeof(*units));
    units->path = path;
    units->debug_files = files;
    units->texts = texts;
    load_file(units, &units->main, file, "");
    if (dwarf_image_begin(&units->main.image))
        index_code(units);
    elf_file_rest(file);
    dwarf_image_rest(&units->main.image);
    /* Beginning again frees the abbreviations of every unit, of which few will be needed. */
    if (!units->code.count || !dwarf_image_begin(&units->main.image)) {
        dwarf_units_close(units);
        return NULL;
    }
    units->shared.owned = debug_search_shared(files, file, path);
    if (units->shared.owned) {
        load_file(units, &units->shared, units->shared.owned, "");
        if (dwarf_image_begin(&units->shared.image))
            dwarf_setalt(units->main.image.dwarf, units->shared.image.dwarf);
    }
    return units;
}

void dwarf_units_close(struct dwarf_units *units)
{
    vector_each (unit, &units->units) {
        scope_index_cleanup(&(*unit)->scopes);
        free(*unit);
    }
    vector_each (table, &units->line_tables)
        line_table_free(*table);
    vector_each (file, &units->split_files) {
        close_file(*file);
        free(*file);
    }
    close_file(&units->main);
    close_file(&units->shared);
    dwarf_package_cleanup(&units->package);
    vector_free(&units->split_files);
    vector_free(&units->code);
    vector_free(&units->code_units);
    vector_free(&units->units);
    vector_free(&units->line_tables);
    id_map_free(&units->unit_ids);
    id_map_free(&units->line_table_ids);
    free(units);
}

void dwarf_units_rest(struct dwarf_units *units)
{
    dwarf_image_rest(&units->main.image);
    dwarf_image_rest(&units->shared.image);
    if (units->shared.owned)
        elf_file_rest(units->shared.owned);
    if (units->package.file)
        elf_file_rest(units->package.file);
    vector_each (file, &units->split_files) {
        dwarf_image_rest(&(*file)->image);
        if ((*file)->owned)
            elf_file_rest((*file)->owned);
    }
}

static const char *text_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

static bool number_attribute(Dwarf_Die *die, unsigned name, Dwarf_Word *number)
{
    Dwarf_Attribute attribute;
    return !dwarf_formudata(dwarf_attr(die, name, &attribute), number);
}

static struct dwarf_unit *add_unit(struct dwarf_units *units, struct dwarf_file *file, Dwarf_Die root)
{
    struct dwarf_unit *unit = xcalloc(1, sizeof(*unit));
    int language = dwarf_srclang(&root);
    bool is_c = language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 || language == DW_LANG_C11;
    *unit = (struct dwarf_unit){units, file, root, .has_namespaces = !is_c};
    const char *directory = text_attribute(&root, DW_AT_comp_dir);
    unit->directory = directory ? string_pool_intern_bytes(units->texts, directory, strnlen(directory, PATH_MAX)) : 0;
    unit->has_lines = number_attribute(&root, DW_AT_stmt_list, &unit->line_offset);
    vector_push(&units->units, unit);
    id_map_set(&units->unit_ids, (uintptr_t)root.cu, (uint32_t)units->units.count);
    return unit;
}

struct dwarf_unit *dwarf_units_get(struct dwarf_units *units, Dwarf_CU *handle)
{
    uint32_t id = id_map_get(&units->unit_ids, (uintptr_t)handle);
    if (id)
        return units->units.at[id - 1];
    Dwarf *dwarf = dwarf_cu_getdwarf(handle);
    struct dwarf_file *file = dwarf == units->main.image.dwarf ? &units->main : &units->shared;
    Dwarf_Die root;
    if (dwarf != file->image.dwarf || !dwarf_cu_die(handle, &root, NULL, NULL, NULL, NULL, NULL, NULL))
        return NULL;
    return add_unit(units, file, root);
}

/* A split unit's addresses, and before DWARF 5 its ranges, are parts of the main file's sections. */
static void borrow_from_skeleton(struct dwarf_image *image, struct dwarf_unit *skeleton)
{
    const struct reader *sections = skeleton->file->image.sections;
    Dwarf_Word addresses = 0, ranges = 0;
    if (!number_attribute(&skeleton->root, DW_AT_addr_base, &addresses))
        number_attribute(&skeleton->root, DW_AT_GNU_addr_base, &addresses);
    number_attribute(&skeleton->root, DW_AT_GNU_ranges_base, &ranges);
    image->sections[DEBUG_ADDR] = reader_from(sections[DEBUG_ADDR], addresses);
    image->sections[DEBUG_RANGES] = reader_from(sections[DEBUG_RANGES], ranges);
}

static bool find_split_root(struct dwarf_image *image, uint64_t wanted, Dwarf_Die *root)
{
    uint8_t type = 0;
    uint64_t id = 0;
    for (Dwarf_CU *handle = NULL; !dwarf_get_units(image->dwarf, handle, &handle, NULL, &type, root, NULL);)
        if (type == DW_UT_split_compile && !dwarf_cu_info(handle, NULL, NULL, NULL, NULL, &id, NULL, NULL) &&
            id == wanted)
            return true;
    return false;
}

struct split_search {
    struct dwarf_unit *skeleton;
    uint64_t id;
};

/* Takes over the file, and closes it unless it has the unit. */
static bool adopt_split_unit(const struct split_search *search, struct dwarf_file *file)
{
    struct dwarf_units *units = search->skeleton->units;
    borrow_from_skeleton(&file->image, search->skeleton);
    Dwarf_Die root;
    if (!dwarf_image_begin(&file->image) || !find_split_root(&file->image, search->id, &root)) {
        close_file(file);
        free(file);
        return false;
    }
    search->skeleton->split = add_unit(units, file, root);
    search->skeleton->split->skeleton = search->skeleton;
    vector_push(&units->split_files, file);
    return true;
}

static bool adopt_split_file(struct elf_file *candidate, void *context)
{
    struct split_search *search = context;
    struct dwarf_file *file = xcalloc(1, sizeof(*file));
    load_file(search->skeleton->units, file, candidate, ".dwo");
    if (!adopt_split_unit(search, file))
        return false;
    search->skeleton->split->file->owned = candidate;
    return true;
}

static bool adopt_from_package(const struct split_search *search)
{
    struct dwarf_units *units = search->skeleton->units;
    if (!units->sought_package) {
        units->sought_package = true;
        dwarf_package_open(&units->package, debug_search_package(units->debug_files, units->path));
        extend_budget(units, &units->package.whole);
    }
    struct dwarf_file part = {0};
    return dwarf_package_find(&units->package, search->id, &part.image) &&
           adopt_split_unit(search, xmemdup(&part, sizeof(part)));
}

/* In the package, where the compiler wrote it, or else beside the file. */
static void seek_split_unit(struct dwarf_unit *unit)
{
    const struct dwarf_units *units = unit->units;
    const char *name = text_attribute(&unit->root, DW_AT_dwo_name);
    name = name ? name : text_attribute(&unit->root, DW_AT_GNU_dwo_name);
    struct split_search search = {.skeleton = unit};
    if (!name || units->split_files.count >= SPLIT_FILES_MAX ||
        dwarf_cu_info(unit->root.cu, NULL, NULL, NULL, NULL, &search.id, NULL, NULL) || adopt_from_package(&search))
        return;
    scoped(memory) char *folder = xasprintf("%s/.", string_pool_text(units->texts, unit->directory));
    scoped(memory) char *as_built = path_beside(folder, name);
    scoped(memory) char *as_moved = path_beside(units->path, basename(name));
    if (!debug_search_at(units->debug_files, as_built, adopt_split_file, &search))
        debug_search_at(units->debug_files, as_moved, adopt_split_file, &search);
}

static struct dwarf_unit *get_code_unit(struct dwarf_units *units, struct code_unit *code)
{
    Dwarf_Die root;
    if (!code->unit && dwarf_offdie(units->main.image.dwarf, code->root, &root)) {
        code->unit = dwarf_units_get(units, root.cu);
        if (code->unit)
            seek_split_unit(code->unit);
    }
    return code->unit && code->unit->split ? code->unit->split : code->unit;
}

struct dwarf_unit *dwarf_units_find(struct dwarf_units *units, uint64_t address)
{
    struct range found;
    if (!range_index_find(&units->code, address, &found))
        return NULL;
    return get_code_unit(units, &units->code_units.at[found.value]);
}

bool dwarf_units_are_worth_reading_whole(struct dwarf_units *units)
{
    const struct dwarf_image *image = &units->main.image;
    if (!image->inflated[DEBUG_INFO] || reader_left(&image->sections[DEBUG_INFO]) > WHOLE_SIZE_MAX)
        return false;
    /* The size says nothing of split files. */
    for (size_t i = 0; i < units->code_units.count && !units->split_files.count; i++)
        get_code_unit(units, &units->code_units.at[i]);
    return !units->split_files.count;
}

void dwarf_units_visit(struct dwarf_units *units, dwarf_unit_visitor *visit, void *context)
{
    vector_each (code, &units->code_units)
        if (get_code_unit(units, code))
            visit(context, get_code_unit(units, code));
}

struct line_table *dwarf_unit_lines(struct dwarf_unit *unit)
{
    unit = unit->skeleton ? unit->skeleton : unit;
    if (!unit->has_lines)
        return NULL;
    struct dwarf_units *units = unit->units;
    const struct dwarf_image *image = &unit->file->image;
    uint32_t id = id_map_intern(&units->line_table_ids, (uintptr_t)image->sections[DEBUG_LINE].at + unit->line_offset,
                                (uint32_t)units->line_tables.count + 1);
    if (id > units->line_tables.count)
        vector_push(&units->line_tables,
                    line_table_new(image, unit->line_offset, string_pool_text(units->texts, unit->directory),
                                   units->texts, &unit->file->line_bytes_read));
    return units->line_tables.at[id - 1];
}

struct scope_index *dwarf_unit_scopes(struct dwarf_unit *unit)
{
    if (!unit->has_scopes) {
        Dwarf_Addr base = 0;
        if (unit->skeleton)
            dwarf_lowpc(&unit->skeleton->root, &base);
        scope_index_build(&unit->scopes, &unit->file->image, &unit->root, base, &unit->units->budget);
        unit->has_scopes = true;
    }
    return &unit->scopes;
}

Dwarf_Die dwarf_unit_die(const struct dwarf_unit *unit, uint32_t offset)
{
    Dwarf_Die root = unit->root;
    return (Dwarf_Die){.addr = (uint8_t *)root.addr - dwarf_cuoffset(&root) + offset, .cu = root.cu};
}

bool dwarf_unit_has_namespaces(const struct dwarf_unit *unit)
{
    return unit->has_namespaces;
}
