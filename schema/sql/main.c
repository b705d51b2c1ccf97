/* The entry of fprof.so, for `.load` in the sqlite3 shell. */
#include "schema/sql/tables.h"

SQLITE_EXTENSION_INIT1

__attribute__((visibility("default"))) int sqlite3_fprof_init(sqlite3 *sqlite, char **message __attribute__((unused)),
                                                              const sqlite3_api_routines *routines)
{
    SQLITE_EXTENSION_INIT2(routines)
    return tables_register(sqlite, &(struct store_query){.kinds = {{KIND_CPU}}, .window = ALL_TIME}, true);
}
