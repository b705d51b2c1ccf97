#include "schema/model/labels.h"

/* Sets are small, and the order of labels with one key must stay. */
static void sort_by_key(struct label *labels, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct label label = labels[i];
        size_t place = i;
        for (; place && strcmp(labels[place - 1].key, label.key) > 0; place--)
            labels[place] = labels[place - 1];
        labels[place] = label;
    }
}

struct label_set label_set_make(struct label *labels, size_t count, struct buffer *out)
{
    out->count = 0;
    sort_by_key(labels, count);
    const char *last_key = "";
    for (size_t i = 0; i < count; i++) {
        if (!*labels[i].value || !strcmp(labels[i].key, last_key))
            continue;
        buffer_string(out, last_key = labels[i].key);
        buffer_string(out, labels[i].value);
    }
    return (struct label_set){buffer_text(out), out->count};
}

struct label_set label_set_keep(struct label_set set, struct string_pool *pool)
{
    return (struct label_set){string_pool_copy(pool, set.bytes, set.size), set.size};
}

const char *label_set_find(struct label_set set, const char *key)
{
    for (struct label label; label_set_next(&set, &label);)
        if (!strcmp(label.key, key))
            return label.value;
    return "";
}
