#include "schema/model/owner_labels.h"

static int compare_labels(const void *left, const void *right)
{
    const struct typed_label *a = left, *b = right;
    int by_key = strcmp(a->key, b->key);
    return by_key ? by_key : strcmp(a->value, b->value);
}

void label_list_sort(struct label_list *list)
{
    vector_sort(list, compare_labels);
}

struct label_set label_list_pack(struct label_list *list, struct buffer *out)
{
    out->count = 0;
    label_list_sort(list);
    vector_each (label, list) {
        bool is_folded_again =
            label > list->at && !strcmp(label->value, OTHER_VALUES) && !compare_labels(label - 1, label);
        if (!*label->key || !*label->value || is_folded_again)
            continue;
        buffer_string(out, label->key);
        buffer_string(out, label->value);
        if (label->unit) {
            buffer_string(out, "");
            buffer_string(out, label->unit);
        }
    }
    return (struct label_set){buffer_text(out), out->count};
}

const struct typed_label *label_list_join(const struct label_list *list, const struct typed_label *first,
                                          struct buffer *out)
{
    const struct typed_label *label = first;
    for (; label < list->at + list->count && !strcmp(label->key, first->key); label++) {
        buffer_put(out, label == first ? "" : ",");
        buffer_put(out, label->value);
    }
    return label;
}

static bool is_asked_for(const char *key, const char *asked)
{
    return !asked || !strcmp(key, asked);
}

/* If the field has several values, it holds them between commas, and the thread's labels have each. */
static void add_field(const struct owner *owner, struct typed_label field, const char *asked, struct label_list *out)
{
    if (*field.value && is_asked_for(field.key, asked) && !*label_set_find(owner->thread.labels, field.key))
        vector_push(out, field);
}

void owner_labels(const struct owner *owner, const char *key, struct label_list *out)
{
    add_field(owner, (struct typed_label){"host", owner->process.host, NULL}, key, out);
    add_field(owner, (struct typed_label){"program", owner->thread.program, NULL}, key, out);
    struct label label;
    for (struct label_set rest = owner->thread.labels; label_set_next(&rest, &label);)
        if (is_asked_for(label.key, key))
            vector_push(out, {label.key, label.value, label_set_unit(rest)});
    /* A program cannot put its samples into another unit. */
    for (struct label_set rest = owner->sample_labels; label_set_next(&rest, &label);)
        if (is_asked_for(label.key, key) && label_key_named(label.key).scope == OF_SAMPLE &&
            !*label_set_find(owner->thread.labels, label.key))
            vector_push(out, {label.key, label.value, label_set_unit(rest)});
}

void owner_labels_shown(const struct owner *owner, const struct label_key *key, struct label_list *out)
{
    size_t before = out->count;
    owner_labels(owner, key->name, out);
    if (out->count == before && key->fallback)
        owner_labels(owner, key->fallback, out);
}
