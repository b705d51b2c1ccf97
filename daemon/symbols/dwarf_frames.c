#include "daemon/symbols/dwarf_frames.h"

#include <dwarf.h>

#include "common/text.h"

enum {
    REFERENCES_MAX = 8,
    OWNERS_MAX = 32,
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
static const char *file_of(struct dwarf_units *units, Dwarf_Attribute *attribute)
{
    Dwarf_Word number = 0;
    if (!attribute->cu || dwarf_formudata(attribute, &number))
        return "";
    struct dwarf_unit *unit = dwarf_units_get(units, attribute->cu);
    struct line_table *lines = unit ? dwarf_unit_lines(unit) : NULL;
    return lines ? line_table_file(lines, number) : "";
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
static void name_frame(struct dwarf_units *units, struct name_cache *names, struct description *about,
                       struct source_frame *frame)
{
    if (about->linkage_name && symbol_is_mangled(about->linkage_name)) {
        name_cache_fill(names, about->linkage_name, NAME_SYMBOL, frame);
    } else if (about->name) {
        scoped(vector) struct buffer spelled = {0};
        spell_owners(units, about, 0, &spelled);
        buffer_append(&spelled, about->name, strnlen(about->name, SYMBOL_LENGTH_MAX));
        name_cache_fill(names, buffer_text(&spelled), NAME_SPELLED, frame);
    }
}

void dwarf_frames_find(struct dwarf_units *units, struct name_cache *names, uint64_t address, bool names_outermost,
                       struct frame_list *frames)
{
    struct dwarf_unit *unit = dwarf_units_find(units, address);
    if (!unit)
        return;
    struct source_frame *frame = frame_list_add(frames);
    struct line_table *lines = dwarf_unit_lines(unit);
    if (lines)
        line_table_find(lines, address, &frame->file, &frame->line);
    const struct scope_index *index = dwarf_unit_scopes(unit);
    struct range innermost;
    uint32_t next = range_index_find(&index->code, address, &innermost) ? innermost.value : NO_SCOPE;
    while (next != NO_SCOPE) {
        struct description about = describe(dwarf_unit_die(unit, index->scopes.at[next].die));
        next = index->scopes.at[next].caller;
        frame->definition_file = file_of(units, &about.file);
        frame->definition_line = (uint32_t)about.line;
        if (next != NO_SCOPE || names_outermost)
            name_frame(units, names, &about, frame);
        if (next == NO_SCOPE)
            break;
        /* A call with no name, as when a dwz file is missing, counts for its caller with all that it holds. */
        if (!frame->name[0])
            frames->count = 0;
        frame = frame_list_add(frames);
        frame->file = file_of(units, &about.call_file);
        frame->line = (uint32_t)about.call_line;
    }
}
