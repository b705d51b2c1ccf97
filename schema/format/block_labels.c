#include "schema/format/block_labels.h"

#include "common/hash.h"

uint32_t labelled_owners_add(struct labelled_owners *list, uint32_t thread, struct label_set labels)
{
    if (!labels.size)
        return thread;
    uint32_t place =
        id_map_intern(&list->places, hash_bytes(labels.bytes, labels.size, thread), (uint32_t)list->count + 1);
    if (place > list->count) {
        buffer_uleb(&list->bytes, thread);
        buffer_uleb(&list->bytes, labels.size);
        vector_push(list, {thread, (uint32_t)list->bytes.count, (uint32_t)labels.size});
        buffer_append(&list->bytes, labels.bytes, labels.size);
    }
    return LABELLED_OWNER + place - 1;
}

bool labelled_owners_parse(struct labelled_owners *list)
{
    list->count = 0;
    struct reader in = reader_of(list->bytes.at, list->bytes.count);
    while (reader_left(&in)) {
        uint32_t thread = (uint32_t)read_uleb(&in) % LABELLED_OWNER;
        struct reader labels = read_part(&in, read_uleb(&in));
        if (!in.overrun)
            vector_push(list, {thread, (uint32_t)(labels.at - list->bytes.at), (uint32_t)reader_left(&labels)});
    }
    return !in.overrun;
}

void labelled_owners_cleanup(struct labelled_owners *list)
{
    vector_free(&list->bytes);
    id_map_free(&list->places);
    vector_free(list);
}
