/* All the labels of an owner. Unlike those that fprofd takes, imported ones may repeat a key, and may be numbers. */
#pragma once

#include "schema/model/label_keys.h"

/* What a sample that lacks a key reads as. */
#define NO_VALUE "(none)"

struct typed_label {
    const char *key, *value;
    const char *unit; /* NULL for text. Otherwise the value is a number in decimal, and the unit may be "" */
};

struct label_list {
    VECTOR_FIELDS(struct typed_label);
};

/* By key, then by value. */
void label_list_sort(struct label_list *list);
/* Builds a set that keeps every value of a key, in `out`, which it empties first. Sorts the list. */
struct label_set label_list_pack(struct label_list *list, struct buffer *out);
/* Appends the values of the key that `first` has, between commas. Returns the first label of the next key. */
const struct typed_label *label_list_join(const struct label_list *list, const struct typed_label *first,
                                          struct buffer *out);

/* Appends those with the key, or all if it is NULL. The labels of one key are neighbours. */
void owner_labels(const struct owner *owner, const char *key, struct label_list *out);
/* The same for one key, or for its fallback if the owner lacks it. */
void owner_labels_shown(const struct owner *owner, const struct label_key *key, struct label_list *out);
