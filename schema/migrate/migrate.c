#include "schema/migrate/migrate.h"

#define CPU_ACCOUNTS                                                                                                   \
    "cpu_accounts (since INTEGER NOT NULL, until INTEGER NOT NULL, period INTEGER NOT NULL, stored INTEGER NOT NULL,"  \
    " lost INTEGER NOT NULL, used INTEGER NOT NULL, stolen INTEGER NOT NULL, wakeups INTEGER NOT NULL,"                \
    " lower_bound INTEGER NOT NULL)"

static bool is_format_1(struct database *db)
{
    return sql_run(db, "PRAGMA user_version", NULL) == 1;
}

void migrate_file(struct database *db)
{
    if (is_format_1(db))
        sql_script(db, "BEGIN IMMEDIATE; CREATE TABLE " CPU_ACCOUNTS "; PRAGMA user_version = 2; COMMIT");
}

void migrate_view(struct database *db)
{
    if (is_format_1(db))
        sql_script(db, "CREATE TEMP TABLE " CPU_ACCOUNTS);
}
