#include "daemon/pipeline/batch.h"

#include "common/budget.h"
#include "daemon/helpers/calls/footprint.h"

enum {
    QUEUES = 2,
    QUEUE_DESCRIPTORS_MAX = 256
};

void batch_free(struct batch *batch)
{
    vector_free(&batch->records);
    vector_each (loan, &batch->binaries)
        binary_loan_cleanup(loan);
    vector_free(&batch->binaries);
    vector_free(&batch->checkpoint.askers);
    vector_free(&batch->jit_names);
    free(batch);
}

static size_t descriptors_of(const struct batch *batch)
{
    return batch->binaries.count + batch->checkpoint.askers.count;
}

/*
 * Late samples pile up while tables load. So a queue may outgrow its share, up to an eighth of the memory cap, as long
 * as half of the cap is free.
 */
static bool is_full(const struct batch_queue *queue)
{
    size_t cap = budget_share(SHARE_ALL);
    return queue->descriptors > QUEUE_DESCRIPTORS_MAX || (queue->bytes > budget_share(SHARE_QUEUES) / QUEUES &&
                                                          (queue->bytes > cap / 8 || footprint_memory() > cap / 2));
}

void batch_queue_push(struct batch_queue *queue, struct batch *batch)
{
    pthread_mutex_lock(&queue->lock);
    while (is_full(queue))
        pthread_cond_wait(&queue->changed, &queue->lock);
    queue->bytes += batch->records.count;
    queue->descriptors += descriptors_of(batch);
    batch->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = batch;
    queue->last = batch;
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_broadcast(&queue->changed);
}

struct batch *batch_queue_pop(struct batch_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    while (!queue->first)
        pthread_cond_wait(&queue->changed, &queue->lock);
    struct batch *batch = queue->first;
    queue->first = batch->next;
    queue->bytes -= batch->records.count;
    queue->descriptors -= descriptors_of(batch);
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_broadcast(&queue->changed);
    return batch;
}
