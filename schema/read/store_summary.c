/* What a database says about itself: when it was sampled, what was lost, what it holds. */
#include "schema/format/control.h"
#include "schema/read/reader_state.h"

#include <sys/stat.h>

#include "schema/format/block.h"

struct error *store_runs(struct store_reader *store, struct window window, struct runs *out)
{
    scoped(rows) sqlite3_stmt *rows = sql_start(
        &store->db,
        "SELECT since, until, period, cpus, taken, id FROM runs WHERE until >= ? AND since < ? ORDER BY since",
        VALUES(INT(window.since), INT(window.until)));
    while (sql_next(&store->db, rows))
        vector_push(out, {{column_number(rows, 0), column_number(rows, 1)},
                          column_number(rows, 2),
                          column_id(rows, 3),
                          (uint64_t)column_number(rows, 4),
                          column_id(rows, 5)});
    return database_failure(&store->db);
}

struct error *store_losses(struct store_reader *store, unsigned kinds, struct window window, struct losses *out)
{
    /* Of a row that is longer than any wait for a commit, the window gets its share. */
    scoped(rows) sqlite3_stmt *rows = sql_start(
        &store->db,
        "SELECT reason, CAST(round(sum(count * iif(until - since > ?4, 1.0 * (min(until, ?2) - max(since, ?1)) /"
        " (until - since), 1))) AS INTEGER) AS lost FROM losses WHERE until > ?1 AND since < ?2 AND ?3 >> kind & 1"
        " GROUP BY 1 HAVING lost ORDER BY 2 DESC",
        VALUES(INT(window.since), INT(window.until), INT(kinds), INT(2 * FINE_SLOT)));
    while (sql_next(&store->db, rows))
        vector_push(out, {kept_text(store, rows, 0), (uint64_t)column_number(rows, 1)});
    return database_failure(&store->db);
}

struct error *store_cpu_accounts(struct store_reader *store, struct window window, struct cpu_accounts *out)
{
    scoped(rows) sqlite3_stmt *rows =
        sql_start(&store->db,
                  "SELECT since, until, period, stored, lost, used, stolen, wakeups,"
                  " lower_bound FROM cpu_accounts WHERE until > ? AND since < ? AND period > 0",
                  VALUES(INT(window.since), INT(window.until)));
    while (sql_next(&store->db, rows))
        vector_push(out, {{column_number(rows, 0), column_number(rows, 1)},
                          column_number(rows, 2),
                          column_number(rows, 3),
                          column_number(rows, 4),
                          column_number(rows, 5),
                          column_number(rows, 6),
                          column_number(rows, 7),
                          column_number(rows, 8)});
    return database_failure(&store->db);
}

unsigned store_kinds(struct store_reader *store)
{
    return (unsigned)sql_run(&store->db, "SELECT sum(DISTINCT 1 << kind) FROM blocks WHERE NOT rolled", NULL);
}

static uint64_t file_size(const char *path, const char *suffix)
{
    scoped(memory) char *name = path_beside_database(path, suffix);
    struct stat file;
    return stat(name, &file) ? 0 : (uint64_t)file.st_size;
}

static uint64_t measure(struct database *db, const char *sql)
{
    return (uint64_t)sql_run(db, sql, NULL);
}

static struct tier_usage measure_tier(struct database *db, enum tier tier)
{
    scoped(rows) sqlite3_stmt *row =
        sql_start(db,
                  "SELECT (SELECT min(since) FROM blocks WHERE tier = ?1 AND slot_start = first), (SELECT max(until) "
                  "FROM blocks WHERE tier = ?1 AND slot_start = last), *"
                  " FROM (SELECT sum(samples), count(*), sum(bytes), min(slot_start) AS first, max(slot_start) AS last "
                  "FROM blocks WHERE tier = ?1)",
                  VALUES(INT(tier)));
    if (!sql_next(db, row))
        return (struct tier_usage){0};
    return (struct tier_usage){{column_number(row, 0), column_number(row, 1)},
                               (uint64_t)column_number(row, 2),
                               (uint64_t)column_number(row, 3),
                               (uint64_t)column_number(row, 4)};
}

struct error *store_usage(struct store_reader *store, struct store_usage *out)
{
    struct database *db = &store->db;
    *out = (struct store_usage){
        .processes = measure(db, "SELECT count(*) FROM processes"),
        .modules = measure(db, "SELECT count(*) FROM modules WHERE name != ''"),
        .unreadable_modules = measure(db, "SELECT count(*) FROM modules WHERE origin = 0 AND content_hash = 0"),
        .functions = measure(db, "SELECT count(*) FROM functions"),
        .locations = measure(db, "SELECT sum(count) FROM location_pages"),
        .name_bytes =
            measure(db, "SELECT sum(pgsize) FROM dbstat WHERE aggregate = 1 AND name IN (SELECT name FROM"
                        " sqlite_schema WHERE tbl_name IN ('location_pages', 'functions', 'files', 'modules'))"),
        .disk_bytes = file_size(db->path, "") + file_size(db->path, "-wal"),
    };
    out->samples = measure(db, "SELECT sum(samples) FROM blocks WHERE NOT rolled");
    for (enum tier tier = TIER_FINE; tier < TIER_COUNT; tier++) {
        struct tier_usage usage = out->tiers[tier] = measure_tier(db, tier);
        if (!usage.blocks)
            continue;
        out->window = out->blocks ? window_join(out->window, usage.window) : usage.window;
        out->blocks += usage.blocks;
        out->block_bytes += usage.bytes;
    }
    return database_failure(db);
}
