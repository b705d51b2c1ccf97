#include "daemon/pipeline/flusher.h"

#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "common/cleanup.h"
#include "schema/format/control.h"

/* The thread lasts as long as the process, so that neither a reload nor a stop waits for it. */
static bool has_thread;
static sem_t requests;
static atomic_int wal = -1; /* open while it is being flushed */

static void *run_flusher(void *unused)
{
    pthread_setname_np(pthread_self(), "flush");
    while (!TEMP_FAILURE_RETRY(sem_wait(&requests))) {
        fdatasync(wal);
        close(atomic_exchange(&wal, -1));
    }
    return unused;
}

void flusher_start(const char *database)
{
    pthread_t thread;
    if (!has_thread)
        has_thread = !sem_init(&requests, 0, 0) && !pthread_create(&thread, NULL, run_flusher, NULL);
    if (!has_thread || wal >= 0)
        return;
    /* SQLite locks the database and its -shm, but not the WAL, so closing this descriptor drops no lock. */
    scoped(memory) char *path = path_beside_database(database, "-wal");
    wal = open(path, O_RDONLY | O_CLOEXEC);
    if (wal >= 0)
        sem_post(&requests);
}
