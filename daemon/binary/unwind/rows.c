#include "daemon/binary/unwind/rows.h"

#include <sys/param.h>

#include "common/hash.h"
#include "common/radix_sort.h"

struct rule rule_at_entry(void)
{
    struct rule rule = {RULE_DIRECT, REG_SP, NO_REGISTER, .fp = SAVED(SAVED_IN_REGISTER, REG_FP),
                        .extra = SAVED(SAVED_IN_REGISTER, REG_EXTRA)};
#ifdef ARCH_ARM64
    rule.ra = SAVED(SAVED_IN_REGISTER, REG_RA);
#else
    rule.offset = 8;
    rule.ra = SAVED(SAVED_AT_CFA, -8);
#endif
    return rule;
}

struct rule rule_in_frame(void)
{
    return (struct rule){
        RULE_DIRECT, REG_FP, NO_REGISTER, .offset = 16, .ra = SAVED(SAVED_AT_CFA, -8), .fp = SAVED(SAVED_AT_CFA, -16)};
}

struct row_set row_set_new(const struct elf_file *file)
{
    struct row_set set = {.file = file};
    vector_pad(&set.rules, 1);
    return set;
}

void row_set_cleanup(struct row_set *set)
{
    vector_free(&set->rules);
    id_map_free(&set->rule_of_hash);
    vector_free(&set->rows);
    vector_free(&set->stretches);
}

bool row_set_begin_at(struct row_set *set, u64 start, u64 end)
{
    if (start >= end || set->rows.count >= ROWS_MAX || end > UINT32_MAX - BUCKET_SIZE)
        return false;
    set->address_to_offset = 0;
    vector_push(&set->stretches, {(u32)start, (u32)end, (u32)set->rows.count, 1});
    vector_push(&set->rows, {(u32)start, 0});
    return true;
}

bool row_set_begin(struct row_set *set, u64 start, u64 end)
{
    uint64_t first = 0, last = 0;
    if (start >= end || !elf_file_code_offset(set->file, start, &first) ||
        !elf_file_code_offset(set->file, end - 1, &last) || last - first != end - 1 - start ||
        last >= reader_left(&set->file->bytes) || !row_set_begin_at(set, first, last + 1))
        return false;
    set->address_to_offset = first - start;
    return true;
}

static u32 intern_rule(struct row_set *set, const struct rule *rule)
{
    if (rule->kind == RULE_NONE)
        return 0;
    uint64_t hash = hash_bytes(rule, sizeof(*rule), 0);
    u32 id = id_map_get(&set->rule_of_hash, hash);
    if (id || set->rules.count == RULES_MAX)
        return id;
    id_map_set(&set->rule_of_hash, hash, (u32)set->rules.count);
    vector_push(&set->rules, *rule);
    return (u32)set->rules.count - 1;
}

void row_set_add(struct row_set *set, u64 address, const struct rule *rule)
{
    struct stretch *stretch = vector_last(&set->stretches);
    struct row *last = vector_last(&set->rows);
    u64 offset = address + set->address_to_offset;
    if (offset < last->offset || offset >= stretch->end)
        return;
    u32 id = intern_rule(set, rule);
    if (offset == last->offset) {
        last->rule = id;
    } else if (set->rows.count >= ROWS_MAX) {
        stretch->end = (u32)offset;
    } else if (id != last->rule) {
        vector_push(&set->rows, {(u32)offset, id});
        stretch->row_count++;
    }
}

/* Stretches with one start keep the order in which they were added. */
static void sort_stretches(struct row_set *set)
{
    scoped(vector) struct keyed_list order = {0};
    vector_reserve(&order, set->stretches.count);
    for (size_t i = 0; i < set->stretches.count; i++)
        vector_push(&order, {set->stretches.at[i].start, i});
    radix_sort(&order);
    scoped(memory) struct stretch *unsorted = xmemdup(set->stretches.at, order.count * sizeof(*unsorted));
    for (size_t i = 0; i < order.count; i++)
        set->stretches.at[i] = unsorted[order.at[i].value];
}

void row_set_sort(struct row_set *set)
{
    if (set->sorted_count < set->stretches.count)
        sort_stretches(set);
    size_t kept = 0;
    vector_each (stretch, &set->stretches) {
        struct stretch *previous = kept ? &set->stretches.at[kept - 1] : NULL;
        if (previous && previous->start == stretch->start)
            continue;
        if (previous)
            previous->end = MIN(previous->end, stretch->start);
        set->stretches.at[kept++] = *stretch;
    }
    set->sorted_count = set->stretches.count = kept;
}

static int compare_offset_to_stretch(const void *key, const void *item)
{
    const uint64_t *offset = key;
    const struct stretch *stretch = item;
    return *offset < stretch->start ? -1 : *offset >= stretch->end;
}

const struct rule *row_set_find(const struct row_set *set, u64 address)
{
    uint64_t offset = 0;
    const struct stretch *stretch = NULL;
    if (set->sorted_count && elf_file_code_offset(set->file, address, &offset))
        stretch = bsearch(&offset, set->stretches.at, set->sorted_count, sizeof(*stretch), compare_offset_to_stretch);
    if (!stretch)
        return &set->rules.at[0];
    const struct row *row = &set->rows.at[stretch->first_row];
    for (u32 count = stretch->row_count; count > 1; count -= count / 2)
        if (row[count / 2].offset <= offset)
            row += count / 2;
    return &set->rules.at[row->rule];
}
