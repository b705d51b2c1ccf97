#include "schema/read/interior_pages.h"

#include <endian.h>

#include "common/radix_sort.h"
#include "schema/format/lock_holders.h"

enum {
    MAP_ENTRY_SIZE = 5,
    MAP_TYPE_CHILD = 5,
    TYPE_INTERIOR = 5,
    TYPE_LEAF = 13,
    CELL_COUNT_AT = 3,
    CONTENT_AT = 5,
    LAST_CHILD_AT = 8,
    INTERIOR_HEADER_SIZE = 12,
    LEAF_HEADER_SIZE = 8,
    VARINT_SIZE_MAX = 8, /* for the ids that fprof gives */
    DEPTH_MAX = 20,
};

static bool read_page(const struct page_tree *tree, uint32_t number, uint8_t *out)
{
    return number && tree->methods->xRead(tree->file, out, (int)tree->page_size,
                                          (int64_t)(number - 1) * tree->page_size) == SQLITE_OK;
}

static struct reader page_from(const struct page_tree *tree, const uint8_t *page, size_t offset)
{
    struct reader in = reader_of(page, tree->page_size);
    read_bytes(&in, offset);
    return in;
}

static uint16_t number_at(const struct page_tree *tree, const uint8_t *page, size_t offset)
{
    struct reader in = page_from(tree, page, offset);
    return be16toh(read_u16(&in));
}

static struct reader cell_of(const struct page_tree *tree, const uint8_t *page, size_t index)
{
    size_t header = *page == TYPE_LEAF ? LEAF_HEADER_SIZE : INTERIOR_HEADER_SIZE;
    return page_from(tree, page, number_at(tree, page, header + 2 * index));
}

static uint32_t child_of(const struct page_tree *tree, const uint8_t *page, size_t index)
{
    struct reader in = index < number_at(tree, page, CELL_COUNT_AT) ? cell_of(tree, page, index)
                                                                    : page_from(tree, page, LAST_CHILD_AT);
    return be32toh(read_u32(&in));
}

static uint64_t read_varint(struct reader *in)
{
    uint64_t value = 0;
    for (uint8_t byte = 0x80, size = 0; byte & 0x80 && size < VARINT_SIZE_MAX; size++)
        value = value << 7 | ((byte = read_u8(in)) & 0x7f);
    return value;
}

void page_tree_read(struct page_tree *tree)
{
    scoped(memory) uint8_t *map = xcalloc(1, tree->page_size);
    uint32_t entries = tree->page_size / MAP_ENTRY_SIZE, locked = LOCK_PENDING_AT / tree->page_size + 1;
    for (uint32_t start = 2, at; read_page(tree, at = start + (start == locked), map); start += entries + 1) {
        struct reader in = page_from(tree, map, 0);
        for (uint32_t child = at + 1; child <= start + entries; child++) {
            uint8_t type = read_u8(&in);
            uint32_t parent = be32toh(read_u32(&in));
            if (type != MAP_TYPE_CHILD)
                continue;
            if (id_map_get(&tree->first_child, parent))
                id_map_set(&tree->next_sibling, child, id_map_get(&tree->first_child, parent));
            id_map_set(&tree->first_child, parent, child);
        }
    }
}

void page_tree_cleanup(struct page_tree *tree)
{
    id_map_free(&tree->first_child);
    id_map_free(&tree->next_sibling);
}

static bool leads_to_all_children(const struct page_tree *tree, uint32_t number, const uint8_t *page)
{
    scoped(id_map) struct id_map listed = {0};
    for (size_t i = 0; i <= number_at(tree, page, CELL_COUNT_AT); i++)
        id_map_set(&listed, child_of(tree, page, i), 1);
    for (uint32_t child = id_map_get(&tree->first_child, number); child;
         child = id_map_get(&tree->next_sibling, child)) {
        if (!id_map_get(&listed, child))
            return false;
    }
    return *page == TYPE_INTERIOR;
}

/* False if no row of a table can be found below the page. */
static bool find_first_id(const struct page_tree *tree, uint32_t number, uint64_t *out)
{
    scoped(memory) uint8_t *page = xcalloc(1, tree->page_size);
    for (int depth = 0; depth < DEPTH_MAX && read_page(tree, number, page) && *page == TYPE_INTERIOR; depth++)
        number = child_of(tree, page, 0);
    struct reader cell = cell_of(tree, page, 0);
    read_varint(&cell); /* the row's size */
    *out = read_varint(&cell);
    return *page == TYPE_LEAF && !cell.overrun;
}

/* Cells fill a page from its end. Returns where this one starts. */
static size_t put_cell(uint8_t *page, size_t end, uint32_t child, uint64_t last_id)
{
    page[--end] = last_id & 0x7f;
    while (last_id >>= 7)
        page[--end] = (uint8_t)(last_id | 0x80);
    end -= sizeof(child);
    memcpy(page + end, &(uint32_t){htobe32(child)}, sizeof(child));
    return end;
}

static void put_number(uint8_t *at, size_t number)
{
    memcpy(at, &(uint16_t){htobe16((uint16_t)number)}, sizeof(uint16_t));
}

void page_tree_mend(const struct page_tree *tree, uint32_t number, uint8_t *page)
{
    if (number == 1 || !id_map_get(&tree->first_child, number) || leads_to_all_children(tree, number, page))
        return;
    scoped(vector) struct keyed_list children = {0};
    for (uint32_t child = id_map_get(&tree->first_child, number); child;
         child = id_map_get(&tree->next_sibling, child)) {
        uint64_t first_id = 0;
        if (find_first_id(tree, child, &first_id))
            vector_push(&children, {first_id, child});
    }
    if (children.count < 2)
        return;
    radix_sort(&children);
    memset(page, 0, tree->page_size);
    *page = TYPE_INTERIOR;
    size_t count = 0, end = tree->page_size;
    for (; count + 1 < children.count &&
           end >= INTERIOR_HEADER_SIZE + 2 * (count + 1) + sizeof(uint32_t) + VARINT_SIZE_MAX;
         count++) {
        uint64_t next_id = children.at[count + 1].key;
        end = put_cell(page, end, (uint32_t)children.at[count].value, next_id - (next_id > 0));
        put_number(page + INTERIOR_HEADER_SIZE + 2 * count, end);
    }
    put_number(page + CELL_COUNT_AT, count);
    put_number(page + CONTENT_AT, end);
    memcpy(page + LAST_CHILD_AT, &(uint32_t){htobe32((uint32_t)children.at[count].value)}, sizeof(uint32_t));
}
