/* Opens a database and finds the blocks of a query. */
#include "common/progress.h"
#include "schema/reader_state.h"

#include <fcntl.h>

#include "common/progress.h"

static struct error *check_file(const char *path)
{
    scoped(fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return fd < 0 ? error_errno("cannot open %s", path) : database_check_header(fd, path);
}

struct error *store_reader_open(const char *path, struct store_reader **out)
{
    TRY(check_file(path));
    scoped(store_reader) struct store_reader *store = xcalloc(1, sizeof(*store));
    TRY(database_open(&store->db, path, SQLITE_OPEN_READONLY));
    sql_script(&store->db, "PRAGMA cache_size = -256; BEGIN");
    TRY(database_check_format(&store->db));
    *out = take(&store);
    return NULL;
}

#define ROW_CACHE_FREE(cache) (vector_free(&(cache)->rows), id_map_free(&(cache)->place))

void store_reader_close(struct store_reader *store)
{
    database_close(&store->db);
    string_pool_free(&store->strings);
    vector_each (page, &store->pages.rows)
        location_page_cleanup(page);
    ROW_CACHE_FREE(&store->pages);
    ROW_CACHE_FREE(&store->functions);
    ROW_CACHE_FREE(&store->function_names);
    id_map_free(&store->function_seeks);
    ROW_CACHE_FREE(&store->modules);
    ROW_CACHE_FREE(&store->files);
    ROW_CACHE_FREE(&store->threads);
    ROW_CACHE_FREE(&store->labels);
    ROW_CACHE_FREE(&store->processes);
    free(store);
}

struct scan {
    struct store_reader *store;
    const struct store_query *query;
    struct id_map threads_of_pid;
    struct thread_ids wanted; /* of the block at hand, in its order */
    struct block block;
};

static void scan_cleanup(struct scan *scan)
{
    id_map_free(&scan->threads_of_pid);
    vector_free(&scan->wanted);
    block_cleanup(&scan->block);
}

static void find_threads_of_pid(struct scan *scan)
{
    struct database *db = &scan->store->db;
    scoped(rows) sqlite3_stmt *rows =
        sql_start(db, "SELECT threads.id FROM processes JOIN threads ON process = processes.id WHERE pid = ?",
                  VALUES(INT(scan->query->pid)));
    while (sql_next(db, rows))
        id_map_set(&scan->threads_of_pid, column_id(rows, 0), 1);
}

static void keep_wanted_threads(struct scan *scan)
{
    const struct store_query *query = scan->query;
    size_t kept = 0;
    vector_each (thread, &scan->wanted)
        if ((!query->pid || id_map_get(&scan->threads_of_pid, *thread)) &&
            (!query->wants_thread || query->wants_thread(query->context, *thread)))
            scan->wanted.at[kept++] = *thread;
    scan->wanted.count = kept;
}

static void keep_wanted_samples(struct scan *scan)
{
    struct window window = scan->query->window;
    size_t kept = 0, next = 0;
    vector_each (sample, &scan->block.samples) {
        while (next + 1 < scan->wanted.count && scan->wanted.at[next] < sample->thread)
            next++;
        if (scan->wanted.at[next] == sample->thread && sample->time >= window.since && sample->time < window.until)
            scan->block.samples.at[kept++] = *sample;
    }
    scan->block.samples.count = kept;
}

static struct error *unpack_wanted(struct scan *scan, struct reader packed, int64_t slot_start)
{
    scan->block.samples.count = 0;
    TRY(block_threads(packed, &scan->wanted));
    keep_wanted_threads(scan);
    if (!scan->wanted.count)
        return NULL;
    TRY(block_unpack(packed, slot_start, &scan->block));
    keep_wanted_samples(scan);
    return NULL;
}

struct error *store_scan(struct store_reader *store, const struct store_query *query)
{
    scoped(scan) struct scan scan = {.store = store, .query = query};
    struct database *db = &store->db;
    if (query->pid)
        find_threads_of_pid(&scan);
    struct window window = query->window;
    int64_t after = window.since < INT64_MIN + FINE_SLOT ? INT64_MIN : window.since - FINE_SLOT;
    scoped(rows) sqlite3_stmt *rows = sql_start(
        db,
        "SELECT id, slot_start, data FROM blocks WHERE kind = ?1 AND tier = ?2 AND slot_start > ?3 AND slot_start < ?4"
        " AND (?5 = 0 OR program IN (SELECT program FROM processes JOIN threads ON process = processes.id"
        " JOIN labels ON labels.id = labels WHERE pid = ?5)) ORDER BY slot_start",
        VALUES(INT(query->kind), INT(TIER_FINE), INT(after), INT(window.until), INT(query->pid)));
    while (sql_next(db, rows)) {
        TRY(error_wrap(unpack_wanted(&scan, column_blob(rows, 2), column_number(rows, 1)), "%s is damaged: block %lld",
                       db->path, (long long)column_number(rows, 0)));
        progress_count(scan.block.samples.count);
        if (scan.block.samples.count)
            TRY(query->visit(query->context, &scan.block));
    }
    return database_failure(db);
}
