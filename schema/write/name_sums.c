#include "schema/write/name_sums.h"

static inline struct name_sum *sum_of(struct name_sums *sums, uint32_t name)
{
    vector_pad(&sums->sum_of_name, name + 1);
    uint32_t *known = &sums->sum_of_name.at[name];
    if (!*known) {
        vector_push(&sums->sums, {.name = name});
        *known = (uint32_t)sums->sums.count;
    }
    return &sums->sums.at[*known - 1];
}

static void add_row(struct name_sums *sums, uint32_t name, struct tally self, struct tally total)
{
    struct name_sum *sum = sum_of(sums, name);
    tally_add(&sum->self, self);
    tally_add(&sum->total, total);
}

static void add_totals(struct name_sums *sums, const struct summary_part *part)
{
    tally_add(&sums->part.total, part->total);
    sums->part.incomplete += part->incomplete;
}

void name_sums_add_stack(struct name_sums *sums, const struct place_index *index, const uint32_t *chains, size_t depth,
                         struct tally tally)
{
    const struct chain *all = index->chains.at;
    uint32_t stack = ++sums->stacks;
    for (size_t i = 0; i < depth; i++) {
        for (uint32_t chain = chains[i]; chain; chain = all[chain].outer) {
            struct name_sum *sum = sum_of(sums, all[chain].name);
            if (sum->last_stack != stack)
                tally_add(&sum->total, tally);
            sum->last_stack = stack;
        }
    }
    tally_add(&sum_of(sums, all[chains[depth - 1]].name)->self, tally);
    bool is_incomplete = index->names.at[all[chains[0]].name].hides_root;
    add_totals(sums, &(struct summary_part){.total = tally, .incomplete = is_incomplete ? tally.count : 0});
}

static inline void add_summary_row(struct name_sums *sums, struct place_index *index, const struct summary_row *row)
{
    uint32_t chain = place_index_chain(index, row->place);
    add_row(sums, index->chains.at[chain].name, row->self, row->total);
}

void name_sums_add_rows(struct name_sums *sums, struct place_index *index, const struct summary_part *part,
                        const struct summary_rows *rows)
{
    vector_each (row, rows)
        add_summary_row(sums, index, row);
    add_totals(sums, part);
}

void name_sums_add_part(struct name_sums *sums, struct place_index *index, const struct summary_part *part,
                        struct summary_cursor *cursor)
{
    scoped(error) struct error *malformed = summary_cursor_start(cursor, part->rows);
    for (struct summary_row row; !malformed && summary_next(cursor, &row);)
        add_summary_row(sums, index, &row);
    add_totals(sums, part);
}

void name_sums_add_sums(struct name_sums *sums, const struct name_sums *more)
{
    vector_each (sum, &more->sums)
        add_row(sums, sum->name, sum->self, sum->total);
    add_totals(sums, &more->part);
}

struct summary_part name_sums_finish(struct name_sums *sums, const struct place_index *index, uint32_t thread)
{
    sums->sorted.count = sums->rows.count = 0;
    struct keyed *item = vector_extend(&sums->sorted, sums->sums.count);
    vector_each (sum, &sums->sums) {
        struct place place = index->names.at[sum->name].place;
        *item++ = (struct keyed){place.location, pair_key(place.frames, (uint32_t)(sum - sums->sums.at))};
        sums->sum_of_name.at[sum->name] = 0;
    }
    radix_sort(&sums->sorted);
    struct summary_row *row = vector_extend(&sums->rows, sums->sums.count);
    vector_each (found, &sums->sorted) {
        const struct name_sum *sum = &sums->sums.at[(uint32_t)found->value];
        *row++ = (struct summary_row){{(uint32_t)found->key, (uint32_t)(found->value >> 32)}, sum->self, sum->total};
    }
    struct summary_part part = sums->part;
    part.thread = thread;
    sums->part = (struct summary_part){0};
    sums->sums.count = sums->stacks = 0;
    return part;
}

void name_sums_cleanup(struct name_sums *sums)
{
    vector_free(&sums->sums);
    vector_free(&sums->sum_of_name);
    vector_free(&sums->sorted);
    vector_free(&sums->rows);
    *sums = (struct name_sums){0};
}
