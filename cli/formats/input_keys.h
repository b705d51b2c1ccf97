/* Which keys and kinds the inputs have, so that a mistyped one is an error and not an empty answer. */
#pragma once

#include "cli/formats/inputs.h"

/* What the input lacks, as the "units" of "it has no units"; NULL if it lacks nothing. The caller frees it. */
char *input_lacks_for_condition(const struct input *input, const struct condition *condition);
char *input_lacks_for_split(const struct input *input, const struct split *split);

bool input_can_split(const struct input *input, const struct split *split);
bool inputs_can_all_split(const struct inputs *inputs, const struct split *split);

/*
 * Fails if the query names a key that no input has, and lists the keys that there are. A database counts as having
 * every key of label_keys.
 */
struct error *inputs_check_keys(const struct inputs *inputs, const struct query *query);
/* The same for inputs that are not open yet. They are opened only if the query has such a key. */
struct error *paths_check_keys(const char *const *paths, size_t count, const struct query *query);

/* The kind that the database at the path has under that name, or NULL. Adds its other kinds' names to `others`. */
const struct kind *database_find_kind(const char *path, const char *name, struct string_pool *others);
/* Appends the database's keys, each with a NUL after it. It stops looking once it has found the wanted one. */
struct error *database_list_keys(const char *path, const struct selection *selection, const char *wanted,
                                 struct buffer *out);
