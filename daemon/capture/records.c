#include "daemon/capture/records.h"

#include "common/reader.h"

char *record_path(const struct record *record, size_t fixed_size)
{
    struct reader in = reader_from(reader_of(record, record->size), fixed_size);
    scoped(vector) VECTOR(const char *) names = {0};
    for (const char *name; *(name = read_string(&in));)
        vector_push(&names, name);
    struct buffer path = {0};
    while (names.count--)
        if (strcmp(names.at[names.count], "/") != 0) /* the root of a filesystem that is mounted nowhere */
            buffer_printf(&path, "/%s", names.at[names.count]);
    if (!path.count)
        buffer_append(&path, "/", 1);
    return buffer_text(&path);
}
