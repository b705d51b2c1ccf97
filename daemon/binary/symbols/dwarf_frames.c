#include "daemon/binary/symbols/dwarf_frames.h"

#include <dwarf.h>
#include <malloc.h>
#include <sys/param.h>

#include "common/text.h"
#include "daemon/binary/symbols/demangle_languages.h"
#include "daemon/binary/symbols/dwarf_units.h"

enum {
    REFERENCES_MAX = 8,
    OWNERS_MAX = 32,
    RESTS_BEFORE_SHEDDING = 1, /* reading every DIE pays only for a file that stays in use */
};

struct function_source {
    uint32_t name, file; /* in `texts` */
    uint32_t line;
    enum name_style style;
};

struct dwarf_frames {
    struct dwarf_units *units; /* NULL once all that names need of them is in the two indexes */
    struct line_index lines;
    struct scope_index scopes;
    struct string_pool texts;
    VECTOR(struct function_source) functions;
    struct id_map function_ids; /* by the address of a DIE */
    unsigned rests;
};

/* What a DIE says, with what it leaves to its abstract instance and its declaration. The first to say a thing wins. */
struct description {
    const char *name, *linkage_name;
    Dwarf_Attribute file, call_file, origin;
    Dwarf_Word line, call_line;
    Dwarf_Die declaration; /* the last of those DIEs */
};

static int note_attribute(Dwarf_Attribute *attribute, void *context)
{
    struct description *about = context;
    unsigned code = attribute->code;
    if (code == DW_AT_name && !about->name)
        about->name = dwarf_formstring(attribute);
    else if ((code == DW_AT_linkage_name || code == DW_AT_MIPS_linkage_name) && !about->linkage_name)
        about->linkage_name = dwarf_formstring(attribute);
    else if (code == DW_AT_decl_file && !about->file.cu)
        about->file = *attribute;
    else if (code == DW_AT_decl_line && !about->line)
        dwarf_formudata(attribute, &about->line);
    else if (code == DW_AT_call_file)
        about->call_file = *attribute;
    else if (code == DW_AT_call_line)
        dwarf_formudata(attribute, &about->call_line);
    else if (code == DW_AT_abstract_origin || code == DW_AT_specification)
        about->origin = *attribute;
    /* libdw follows DWARF 5's reference to a dwz file within the same file. GNU's has the same bytes. */
    if (about->origin.form == DW_FORM_ref_sup4)
        about->origin.form = DW_FORM_GNU_ref_alt;
    return DWARF_CB_OK;
}

static struct description describe(Dwarf_Die die)
{
    struct description about = {0};
    for (unsigned i = 0; i < REFERENCES_MAX; i++) {
        about.declaration = die;
        about.origin.cu = NULL;
        dwarf_getattrs(&die, note_attribute, &about, 0);
        if (!about.origin.cu || !dwarf_formref_die(&about.origin, &die))
            break;
    }
    return about;
}

/* A file's number counts in the unit that holds the attribute, which LTO and dwz make another than the code's. */
static uint32_t file_of(struct dwarf_units *units, Dwarf_Attribute *attribute)
{
    Dwarf_Word number = 0;
    if (!attribute->cu || dwarf_formudata(attribute, &number))
        return 0;
    struct dwarf_unit *unit = dwarf_units_get(units, attribute->cu);
    struct line_table *lines = unit ? dwarf_unit_lines(unit) : NULL;
    return lines ? line_table_file(lines, number) : 0;
}

static bool find_owner(struct dwarf_units *units, Dwarf_Die *die, Dwarf_Die *owner)
{
    struct dwarf_unit *unit = dwarf_units_get(units, die->cu);
    struct range found;
    if (!unit || !dwarf_unit_has_namespaces(unit) ||
        !range_index_find(&dwarf_unit_scopes(unit)->owners, dwarf_cuoffset(die), &found))
        return false;
    *owner = dwarf_unit_die(unit, found.value);
    return true;
}

/* Appends the scopes around a declaration, each with its `::`. */
static void spell_owners(struct dwarf_units *units, struct description *inner, unsigned depth, struct buffer *out)
{
    Dwarf_Die owner;
    if (depth == OWNERS_MAX || !find_owner(units, &inner->declaration, &owner))
        return;
    struct description about = describe(owner);
    spell_owners(units, &about, depth + 1, out);
    const char *name = about.name;
    if (!name && dwarf_tag(&owner) == DW_TAG_namespace)
        name = "(anonymous namespace)";
    else if (!name)
        name = inner->name && text_starts_with(inner->name, "operator()") ? "{lambda}" : "{unnamed type}";
    buffer_append(out, name, strnlen(name, SYMBOL_LENGTH_MAX));
    buffer_append(out, "::", 2);
}

/*
 * A linkage name that is not mangled is an assembler alias such as `__GI_memcpy`, and the source's name is better. gcc
 * gives no linkage name to C++ functions that are private to a file.
 */
static struct function_source read_function(struct dwarf_frames *dwarf, Dwarf_Die die)
{
    struct description about = describe(die);
    bool is_mangled =
        about.linkage_name && (symbol_is_mangled(about.linkage_name) || symbol_is_fortran(about.linkage_name));
    const char *name = is_mangled ? about.linkage_name : about.name;
    scoped(vector) struct buffer text = {0};
    if (name && !is_mangled)
        spell_owners(dwarf->units, &about, 0, &text);
    if (name)
        buffer_append(&text, name, strnlen(name, SYMBOL_LENGTH_MAX));
    return (struct function_source){
        .name = string_pool_intern_bytes(&dwarf->texts, buffer_text(&text), MIN(text.count, SYMBOL_LENGTH_MAX)),
        .file = file_of(dwarf->units, &about.file),
        .line = (uint32_t)about.line,
        .style = is_mangled ? NAME_SYMBOL : NAME_SPELLED,
    };
}

static void read_scope(struct dwarf_frames *dwarf, struct dwarf_unit *unit, struct scope *scope)
{
    if (scope->function)
        return;
    Dwarf_Die die = dwarf_unit_die(unit, scope->die), origin;
    struct description call = {0};
    if (scope->caller != NO_SCOPE)
        dwarf_getattrs(&die, note_attribute, &call, 0);
    if (call.origin.cu && dwarf_formref_die(&call.origin, &origin))
        die = origin;
    scope->call_file = file_of(dwarf->units, &call.call_file);
    scope->call_line = (uint32_t)call.call_line;
    scope->function = id_map_intern(&dwarf->function_ids, (uintptr_t)die.addr, (uint32_t)dwarf->functions.count + 1);
    if (scope->function > dwarf->functions.count)
        vector_push(&dwarf->functions, read_function(dwarf, die));
}

static void set_place(struct source_frame *frame, const struct dwarf_frames *dwarf, uint32_t file, uint32_t line)
{
    struct source_version version = line_table_version(&dwarf->texts, file);
    frame->file = version.path;
    frame->file_md5 = version.md5;
    frame->line = line;
}

void dwarf_frames_find(struct dwarf_frames *dwarf, struct name_cache *names, uint64_t address, bool names_outermost,
                       struct frame_list *frames)
{
    struct dwarf_unit *unit = dwarf->units ? dwarf_units_find(dwarf->units, address) : NULL;
    struct line_table *lines = unit ? dwarf_unit_lines(unit) : NULL;
    struct line_row row = line_index_find(lines ? line_table_index(lines) : &dwarf->lines, address);
    struct source_frame *frame = frame_list_add(frames);
    set_place(frame, dwarf, row.file, row.line);
    struct scope_index *index = unit ? dwarf_unit_scopes(unit) : &dwarf->scopes;
    struct range innermost;
    if (!range_index_find(&index->code, address, &innermost))
        return;
    for (struct scope *scope = &index->scopes.at[innermost.value];; scope = &index->scopes.at[scope->caller]) {
        read_scope(dwarf, unit, scope);
        const struct function_source *function = &dwarf->functions.at[scope->function - 1];
        frame->definition_file = line_table_version(&dwarf->texts, function->file).path;
        frame->definition_line = function->line;
        if (scope->caller != NO_SCOPE || names_outermost)
            name_cache_fill(names, string_pool_text(&dwarf->texts, function->name), function->style, frame);
        if (scope->caller == NO_SCOPE)
            return;
        /* A call with no name, as when a dwz file is missing, counts for its caller with all that it holds. */
        if (!frame->name[0])
            frames->count = 0;
        frame = frame_list_add(frames);
        set_place(frame, dwarf, scope->call_file, scope->call_line);
    }
}

struct dwarf_frames *dwarf_frames_open(const struct elf_file *file, const char *path, const struct debug_files *files)
{
    scoped(memory) struct dwarf_frames *dwarf = xcalloc(1, sizeof(*dwarf));
    dwarf->units = dwarf_units_open(file, path, files, &dwarf->texts);
    return dwarf->units ? take(&dwarf) : NULL;
}

void dwarf_frames_close(struct dwarf_frames *dwarf)
{
    if (dwarf->units)
        dwarf_units_close(dwarf->units);
    line_index_cleanup(&dwarf->lines);
    scope_index_cleanup(&dwarf->scopes);
    string_pool_free(&dwarf->texts);
    vector_free(&dwarf->functions);
    id_map_free(&dwarf->function_ids);
    free(dwarf);
}

static void read_unit(void *context, struct dwarf_unit *unit)
{
    struct dwarf_frames *dwarf = context;
    struct scope_index *index = dwarf_unit_scopes(unit);
    vector_each (scope, &index->scopes)
        read_scope(dwarf, unit, scope);
    scope_index_append(&dwarf->scopes, index);
    vector_free(&index->scopes);
    vector_free(&index->code);
    struct line_table *lines = dwarf_unit_lines(unit);
    if (lines)
        line_table_merge_into(lines, &dwarf->lines);
}

/* What remains is a quarter of the size, and lies in a few blocks, so the rest can go back to the system. */
static void shed_units(struct dwarf_frames *dwarf)
{
    dwarf_units_visit(dwarf->units, read_unit, dwarf);
    dwarf_units_close(take(&dwarf->units));
    id_map_free(&dwarf->function_ids);
    line_index_seal(&dwarf->lines);
    range_index_seal(&dwarf->scopes.code, NULL, NULL);
    vector_shrink(&dwarf->scopes.scopes);
    malloc_trim(0);
}

void dwarf_frames_rest(struct dwarf_frames *dwarf)
{
    if (dwarf->rests++ == RESTS_BEFORE_SHEDDING && dwarf_units_are_worth_reading_whole(dwarf->units))
        shed_units(dwarf);
    if (dwarf->units)
        dwarf_units_rest(dwarf->units);
}
