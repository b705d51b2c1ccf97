/* migrate PATH: takes a database through its whole migration, in small steps, and neither rolls up nor expires. */
#include "schema/migrate/migrate.h"
#include "schema/write/writer_state.h"

enum {
    STEP_BYTES = 16 << 10
};

static struct error *migrate(const char *path)
{
    scoped(store_writer) struct store_writer *store = NULL;
    TRY(store_writer_open(path, &store));
    for (; store->db.is_migrating; migrate_view(&store->db)) {
        migrate_step(store_transaction(store), STEP_BYTES);
        TRY(store_commit(store));
    }
    return NULL;
}

int main(int argc, char **argv)
{
    return error_report(argc == 2 ? migrate(argv[1]) : error_new("usage: migrate PATH"));
}
