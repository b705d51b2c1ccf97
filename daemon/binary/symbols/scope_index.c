#include "daemon/binary/symbols/scope_index.h"

#include <dwarf.h>

enum {
    NESTING_MAX = 1024,
    CACHED_ABBREVIATIONS = 512
};

struct walk {
    struct scope_index *index;
    const uint8_t *unit, *section_end;
    uint64_t base;
    struct range_budget *budget;
    size_t function_count;
    Dwarf_Abbrev *abbreviations[CACHED_ABBREVIATIONS]; /* by code, once libdw has found them */
};

bool scope_add_ranges(Dwarf_Die *die, uint64_t base, struct range_budget *budget, struct range_index *index,
                      uint32_t value)
{
    size_t before = index->count;
    /* libdw has not seen the skeleton, whose address is where a split unit's lists count from. */
    uint64_t missing_base = base && dwarf_hasattr(die, DW_AT_ranges) ? base : 0;
    Dwarf_Addr list_base = 0, start = 0, end = 0;
    for (ptrdiff_t next = 0; budget->left && (next = dwarf_ranges(die, next, &list_base, &start, &end)) > 0;) {
        budget->left--;
        uint64_t shift = list_base ? 0 : missing_base;
        range_index_add(index, start + shift, end + shift, value);
    }
    return index->count > before;
}

static bool is_owner(int tag)
{
    return tag == DW_TAG_subprogram || tag == DW_TAG_namespace || tag == DW_TAG_structure_type ||
           tag == DW_TAG_class_type || tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type ||
           tag == DW_TAG_module;
}

static bool is_block(int tag)
{
    return tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
           tag == DW_TAG_catch_block;
}

static uint32_t offset_in_unit(const struct walk *walk, const void *at)
{
    return (uint32_t)((const uint8_t *)at - walk->unit);
}

/* Returns the scope of what the DIE holds. */
static uint32_t add_scope(struct walk *walk, Dwarf_Die *die, int tag, uint32_t caller)
{
    if (tag == DW_TAG_subprogram) {
        walk->function_count++;
        caller = NO_SCOPE;
    } else if (tag != DW_TAG_inlined_subroutine || caller == NO_SCOPE) {
        return caller;
    }
    struct scope_index *index = walk->index;
    uint32_t scope = (uint32_t)index->scopes.count;
    bool has_code = (dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges)) &&
                    scope_add_ranges(die, walk->base, walk->budget, &index->code, scope);
    if (!has_code && caller == NO_SCOPE)
        return NO_SCOPE;
    vector_push(&index->scopes, {.caller = caller, .die = offset_in_unit(walk, die->addr)});
    return scope;
}

/* libdw seeks each DIE's abbreviation in a hash table under a lock, unless the DIE already points to it. */
static int read_tag(struct walk *walk, Dwarf_Die *die)
{
    struct reader in = {die->addr, walk->section_end, false};
    uint64_t code = read_uleb(&in);
    if (code >= CACHED_ABBREVIATIONS)
        return dwarf_tag(die);
    die->abbrev = walk->abbreviations[code];
    int tag = dwarf_tag(die);
    if (tag != DW_TAG_invalid)
        walk->abbreviations[code] = die->abbrev;
    return tag;
}

static uint8_t *walk_siblings(struct walk *walk, Dwarf_Die die, uint32_t caller, unsigned depth);

/* Returns what follows the DIE and its children: a sibling, or the zero that ends the list. NULL at the unit's end. */
static uint8_t *walk_die(struct walk *walk, Dwarf_Die *die, uint32_t caller, unsigned depth)
{
    int tag = read_tag(walk, die);
    uint32_t scope = add_scope(walk, die, tag, caller);
    Dwarf_Die next = {0};
    if (depth >= NESTING_MAX || !(is_owner(tag) || is_block(tag)) || dwarf_haschildren(die) <= 0 ||
        dwarf_child(die, &next) != 0)
        return dwarf_siblingof(die, &next) < 0 ? NULL : next.addr;
    /* To ask libdw for the sibling now would make it read the children once more for each level above them. */
    size_t functions_before = walk->function_count;
    uint8_t *end = walk_siblings(walk, next, scope, depth + 1);
    uint32_t offset = offset_in_unit(walk, die->addr);
    if (end && is_owner(tag) && walk->function_count > functions_before)
        range_index_add(&walk->index->owners, offset + 1, offset_in_unit(walk, end), offset);
    return end ? end + 1 : NULL;
}

/* Returns the zero that ends the list, or NULL. */
static uint8_t *walk_siblings(struct walk *walk, Dwarf_Die die, uint32_t caller, unsigned depth)
{
    for (;;) {
        uint8_t *next = walk_die(walk, &die, caller, depth);
        if (!next || next <= (uint8_t *)die.addr || next >= walk->section_end)
            return NULL;
        if (!*next)
            return next;
        die = (Dwarf_Die){.addr = next, .cu = die.cu};
    }
}

void scope_index_build(struct scope_index *index, const struct dwarf_image *image, Dwarf_Die *root, uint64_t base,
                       struct range_budget *budget)
{
    struct walk walk = {
        .index = index,
        .unit = (const uint8_t *)root->addr - dwarf_cuoffset(root),
        .section_end = image->sections[DEBUG_INFO].end,
        .base = base,
        .budget = budget,
    };
    Dwarf_Die first;
    if (!dwarf_child(root, &first))
        walk_siblings(&walk, first, NO_SCOPE, 0);
    vector_shrink(&index->scopes);
    range_index_seal(&index->code, NULL, NULL);
    range_index_seal(&index->owners, NULL, NULL);
}

void scope_index_append(struct scope_index *index, const struct scope_index *more)
{
    uint32_t first = (uint32_t)index->scopes.count;
    vector_each (scope, &more->scopes) {
        vector_push(&index->scopes, *scope);
        vector_last(&index->scopes)->caller += scope->caller == NO_SCOPE ? 0 : first;
    }
    uint64_t base = more->code.base;
    vector_each (range, &more->code)
        range_index_add(&index->code, base + range->start, base + range->end, first + range->value);
}

void scope_index_cleanup(struct scope_index *index)
{
    vector_free(&index->scopes);
    vector_free(&index->code);
    vector_free(&index->owners);
}
