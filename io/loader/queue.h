/* A bounded queue of batches, which worker threads fill. The thread that waits for a batch works on
 * it too, so no workers are needed. */
#ifndef SINGA_IO_QUEUE_H
#define SINGA_IO_QUEUE_H

#include "dataset.h"

typedef struct batch_queue batch_queue;

typedef struct queue_layout {
    const sample_source *source;
    size_t sample_bytes;
    size_t target_bytes;
    int64_t batch_size; /* the largest */
    int workers;
    bool augment;
} queue_layout;

/* What to read, and where it arrives. */
typedef struct queued_batch {
    int64_t size;
    int64_t *indices;     /* among the stored samples */
    uint64_t sample_seed; /* from which each sample's own is derived */
    uint64_t epoch_seed;
    uint8_t *samples;
    uint8_t *targets;
} queued_batch;

batch_queue *queue_create(singa_scope *scope, queue_layout layout);
void queue_destroy(batch_queue *queue);

/* These are for one thread. It describes the vacant batch, if there is one, and then pushes it. */
queued_batch *queue_vacancy(batch_queue *queue);
void queue_push(batch_queue *queue);
/* Completes the oldest batch. If samples failed, it is NULL and the scope has the first's error. */
const queued_batch *queue_finish(singa_scope *scope, batch_queue *queue);
void queue_pop(batch_queue *queue);
void queue_clear(batch_queue *queue);

#endif
