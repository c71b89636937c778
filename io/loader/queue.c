/* A bounded queue of batches. Threads claim pieces of the oldest batch that has any left, and each
 * sample has its own place, so that no result depends on their timing. */
#include "queue.h"
#include "thread.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    DEPTH = 3, /* with workers: the batch that is next, and two to even out slow reads */
    PIECES_PER_THREAD = 8, /* so that all threads finish a batch at about the same time */
    SAMPLES_AHEAD = 4      /* shuffled rows miss every cache; asking early overlaps the waits */
};

typedef struct slot {
    queued_batch batch;
    int64_t claimed;
    int64_t finished;
    singa_scope *error; /* holds that of the first piece that failed... */
    int64_t error_row;  /* ...which starts here */
} slot;

typedef struct reader {
    batch_queue *queue;
    singa_scope *scope;
    workspace space;
    pthread_t thread;
} reader;

struct batch_queue {
    queue_layout layout;
    int depth;
    int64_t piece_size;
    reader *readers; /* the workers, and then the thread that takes the batches */
    int started;

    pthread_mutex_t lock; /* guards what follows */
    pthread_cond_t work_came;
    pthread_cond_t piece_finished;
    slot slots[DEPTH];
    int oldest;
    int length;
    bool stopping;
};

static slot *slot_at(batch_queue *queue, int place)
{
    return &queue->slots[(queue->oldest + place) % queue->depth];
}

/* ---- Reading ---- */

static void read_rows(reader *self, const queued_batch *batch, int64_t first, int64_t end)
{
    const queue_layout *layout = &self->queue->layout;
    const sample_source *source = layout->source;
    for (int64_t row = first; row < end && !failed(self->scope); row++) {
        if (source->methods->expect && row + SAMPLES_AHEAD < end)
            source->methods->expect(source->state, batch->indices[row + SAMPLES_AHEAD]);
        sample_request request = {
            .index = batch->indices[row],
            .augment = layout->augment,
            .seed = random_derive(batch->sample_seed, batch->indices[row]),
            .epoch_seed = batch->epoch_seed,
            .space = &self->space,
        };
        source->methods->read(self->scope, source->state, &request,
                              batch->samples + row * layout->sample_bytes,
                              batch->targets + row * layout->target_bytes);
    }
}

static void move_error(singa_scope *to, singa_scope *from)
{
    singa_fail(to, singa_scope_status(from), "%s", singa_scope_error(from));
    singa_scope_clear_error(from);
}

/* Called with the lock, which it gives up while it reads. */
static void read_piece(reader *self, slot *chosen)
{
    batch_queue *queue = self->queue;
    int64_t first = chosen->claimed;
    int64_t end = MIN(first + queue->piece_size, chosen->batch.size);
    chosen->claimed = end;
    pthread_mutex_unlock(&queue->lock);
    read_rows(self, &chosen->batch, first, end);
    pthread_mutex_lock(&queue->lock);

    if (failed(self->scope) && (!failed(chosen->error) || first < chosen->error_row)) {
        singa_scope_clear_error(chosen->error);
        move_error(chosen->error, self->scope);
        chosen->error_row = first;
    }
    singa_scope_clear_error(self->scope);
    chosen->finished += end - first;
    if (chosen->finished == chosen->claimed)
        pthread_cond_signal(&queue->piece_finished);
}

static slot *find_work(batch_queue *queue)
{
    for (int place = 0; place < queue->length; place++)
        if (slot_at(queue, place)->claimed < slot_at(queue, place)->batch.size)
            return slot_at(queue, place);
    return NULL;
}

static void *work(void *user)
{
    reader *self = user;
    batch_queue *queue = self->queue;
    pthread_mutex_lock(&queue->lock);
    while (!queue->stopping) {
        slot *chosen = find_work(queue);
        if (chosen)
            read_piece(self, chosen);
        else
            pthread_cond_wait(&queue->work_came, &queue->lock);
    }
    pthread_mutex_unlock(&queue->lock);
    return NULL;
}

/* ---- The queue ---- */

queued_batch *queue_vacancy(batch_queue *queue)
{
    return queue->length < queue->depth ? &slot_at(queue, queue->length)->batch : NULL;
}

void queue_push(batch_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    slot *pushed = slot_at(queue, queue->length++);
    pushed->claimed = 0;
    pushed->finished = 0;
    singa_scope_clear_error(pushed->error);
    pthread_cond_broadcast(&queue->work_came);
    pthread_mutex_unlock(&queue->lock);
}

const queued_batch *queue_finish(singa_scope *scope, batch_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    slot *oldest = slot_at(queue, 0);
    while (oldest->claimed < oldest->batch.size)
        read_piece(&queue->readers[queue->layout.workers], oldest);
    while (oldest->finished < oldest->claimed)
        pthread_cond_wait(&queue->piece_finished, &queue->lock);
    pthread_mutex_unlock(&queue->lock);
    if (!failed(oldest->error))
        return &oldest->batch;
    move_error(scope, oldest->error);
    return NULL;
}

void queue_pop(batch_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->oldest = (queue->oldest + 1) % queue->depth;
    queue->length--;
    pthread_mutex_unlock(&queue->lock);
}

void queue_clear(batch_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->length = 0;
    for (int place = 0; place < queue->depth; place++)
        while (queue->slots[place].finished < queue->slots[place].claimed)
            pthread_cond_wait(&queue->piece_finished, &queue->lock);
    pthread_mutex_unlock(&queue->lock);
}

/* ---- Life ---- */

static singa_scope *create_host_scope(singa_scope *scope)
{
    singa_scope *own = singa_scope_create("none");
    if (failed(own))
        move_error(scope, own);
    return own;
}

/* If a thread cannot start, the others do its work. */
static void start_workers(batch_queue *queue)
{
    while (queue->started < queue->layout.workers) {
        reader *worker = &queue->readers[queue->started];
        if (start_background_thread(&worker->thread, work, worker) != 0)
            break;
        queue->started++;
    }
}

batch_queue *queue_create(singa_scope *scope, queue_layout layout)
{
    batch_queue *queue = allocate_zeroed(scope, 1, sizeof *queue);
    if (!queue)
        return NULL;
    int64_t pieces = layout.workers > 0 ? PIECES_PER_THREAD * (layout.workers + 1) : 1;
    *queue = (batch_queue){
        .layout = layout,
        .depth = layout.workers > 0 ? DEPTH : 1,
        .piece_size = MAX(layout.batch_size / pieces, 1),
        .readers = allocate_zeroed(scope, layout.workers + 1, sizeof *queue->readers),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .work_came = PTHREAD_COND_INITIALIZER,
        .piece_finished = PTHREAD_COND_INITIALIZER,
    };
    for (int index = 0; queue->readers && index <= layout.workers; index++)
        queue->readers[index] = (reader){.queue = queue, .scope = create_host_scope(scope)};
    for (int place = 0; place < queue->depth; place++) {
        slot *made = &queue->slots[place];
        made->error = create_host_scope(scope);
        made->batch.indices = allocate_zeroed(scope, layout.batch_size, sizeof(int64_t));
        made->batch.samples = allocate_zeroed(scope, layout.batch_size, layout.sample_bytes);
        made->batch.targets = allocate_zeroed(scope, layout.batch_size, layout.target_bytes);
    }
    if (!queue->readers || failed(scope)) {
        queue_destroy(queue);
        return NULL;
    }
    start_workers(queue);
    return queue;
}

void queue_destroy(batch_queue *queue)
{
    if (!queue)
        return;
    pthread_mutex_lock(&queue->lock);
    queue->stopping = true;
    pthread_cond_broadcast(&queue->work_came);
    pthread_mutex_unlock(&queue->lock);
    for (int index = 0; queue->readers && index <= queue->layout.workers; index++) {
        reader *ended = &queue->readers[index];
        if (index < queue->started)
            pthread_join(ended->thread, NULL);
        singa_scope_destroy(ended->scope);
        workspace_free(&ended->space);
    }
    for (int place = 0; place < queue->depth; place++) {
        singa_scope_destroy(queue->slots[place].error);
        free(queue->slots[place].batch.indices);
        free(queue->slots[place].batch.samples);
        free(queue->slots[place].batch.targets);
    }
    pthread_cond_destroy(&queue->piece_finished);
    pthread_cond_destroy(&queue->work_came);
    pthread_mutex_destroy(&queue->lock);
    free(queue->readers);
    free(queue);
}
