/* A number for each id of a database, zero at first. Ids are dense but may start anywhere, so it grows by pages. */
#pragma once

#include <stdint.h>

#include "common/vector.h"

enum {
    ID_TABLE_PAGE = 1024
};

struct id_table {
    VECTOR_FIELDS(uint32_t *);
};

/* The slot never moves. */
static inline uint32_t *id_table_slot(struct id_table *table, uint32_t id)
{
    size_t page = id / ID_TABLE_PAGE;
    vector_pad(table, page + 1);
    if (!table->at[page])
        table->at[page] = xcalloc(ID_TABLE_PAGE, sizeof(uint32_t));
    return &table->at[page][id % ID_TABLE_PAGE];
}

static inline uint32_t id_table_get(const struct id_table *table, uint32_t id)
{
    size_t page = id / ID_TABLE_PAGE;
    return page < table->count && table->at[page] ? table->at[page][id % ID_TABLE_PAGE] : 0;
}

static inline void id_table_cleanup(struct id_table *table)
{
    vector_each (page, table)
        free(*page);
    vector_free(table);
}

/* The ids whose number is not zero, in order. `break` does not leave it. */
#define id_table_each(id, number, table)                                                                               \
    for (size_t page_ = 0; page_ < (table)->count; page_++)                                                            \
        for (uint32_t i_ = 0, id = (uint32_t)page_ * ID_TABLE_PAGE, number; (table)->at[page_] && i_ < ID_TABLE_PAGE;  \
             i_++, (id)++)                                                                                             \
            if (((number) = (table)->at[page_][i_]))
