#include "daemon/pipeline/batch.h"

#include "common/budget.h"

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
    string_pool_free(&batch->jit_names);
    free(batch);
}

static size_t descriptors_of(const struct batch *batch)
{
    return batch->binaries.count + batch->checkpoint.askers.count;
}

void batch_queue_push(struct batch_queue *queue, struct batch *batch)
{
    pthread_mutex_lock(&queue->lock);
    while (queue->bytes > budget_share(SHARE_QUEUES) / QUEUES || queue->descriptors > QUEUE_DESCRIPTORS_MAX)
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
