/* The batch loader: says which samples come next, and delivers them in tensors that never change.
 */
#include "order.h"
#include "queue.h"

#include <singa/ops.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { MOST_WORKERS = 1024 };

struct singa_loader {
    singa_loader_options options;
    const singa_dataset *dataset;
    singa_dataset_split split;
    int64_t batches;
    singa_batch full;
    singa_batch last; /* of total 0 unless the last batch is short */
    singa_loader_position position;
    singa_loader_position queued; /* of the first batch that is not in the queue */
    sample_order order;
    batch_queue *queue;
};

static size_t row_bytes(singa_dtype dtype, singa_shape row)
{
    return shape_count(row) * singa_dtype_size(dtype);
}

/* Where a rank's share of a batch starts. The first ranks take what does not divide. */
static int64_t start_of_share(int64_t total, int rank, int ranks)
{
    return total / ranks * rank + MIN(rank, total % ranks);
}

/* ---- Batches ---- */

static const singa_batch *batch_at(const singa_loader *loader, singa_loader_position position)
{
    bool is_short = position.batch == loader->batches - 1 && loader->last.total > 0;
    return is_short ? &loader->last : &loader->full;
}

static singa_loader_position after(const singa_loader *loader, singa_loader_position position)
{
    if (position.batch == loader->batches - 1)
        return (singa_loader_position){position.epoch + 1, 0};
    return (singa_loader_position){position.epoch, position.batch + 1};
}

static void describe_batch(singa_loader *loader, singa_loader_position position,
                           queued_batch *described)
{
    const singa_loader_options *options = &loader->options;
    const singa_batch *batch = batch_at(loader, position);
    int64_t first = position.batch * loader->full.total +
                    start_of_share(batch->total, options->rank, options->ranks);
    order_set_epoch(&loader->order, position.epoch);
    for (int64_t row = 0; row < batch->size; row++)
        described->indices[row] =
            dataset_locate(loader->dataset, loader->split, order_at(&loader->order, first + row));
    described->size = batch->size;
    described->sample_seed = ~random_derive(options->seed, position.epoch);
    described->epoch_seed = loader->split == SINGA_SPLIT_TRAIN ? loader->order.key : 0;
}

static void fill_queue(singa_loader *loader)
{
    queued_batch *vacant;
    while ((vacant = queue_vacancy(loader->queue))) {
        describe_batch(loader, loader->queued, vacant);
        queue_push(loader->queue);
        loader->queued = after(loader, loader->queued);
    }
}

static void go_to(singa_loader *loader, singa_loader_position position)
{
    queue_clear(loader->queue);
    loader->position = position;
    loader->queued = position;
}

static void deliver(singa_scope *scope, singa_tensor *tensor, const void *rows)
{
    singa_write(scope, tensor, rows,
                row_bytes(singa_tensor_dtype(tensor), singa_tensor_shape(tensor)));
}

singa_batch singa_loader_next(singa_scope *scope, singa_loader *loader)
{
    if (!given(scope, loader, "the loader"))
        return (singa_batch){0};
    singa_batch batch = *batch_at(loader, loader->position);
    fill_queue(loader);
    const queued_batch *ready = queue_finish(scope, loader->queue);
    if (ready) {
        deliver(scope, batch.samples, ready->samples);
        deliver(scope, batch.targets, ready->targets);
    }
    if (failed(scope)) {
        go_to(loader, loader->position);
        return (singa_batch){0};
    }
    queue_pop(loader->queue);
    loader->position = after(loader, loader->position);
    return batch;
}

/* ---- Life and position ---- */

static singa_tensor *create_tensor(singa_scope *scope, singa_dtype dtype, singa_shape row,
                                   int64_t size)
{
    singa_shape shape = {.rank = row.rank + 1, .sizes = {size}};
    memcpy(shape.sizes + 1, row.sizes, row.rank * sizeof *row.sizes);
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *tensor = singa_retain(singa_empty(scope, dtype, shape));
    singa_scope_unwind(scope, mark, NULL);
    return tensor;
}

static singa_batch create_batch(singa_scope *scope, const singa_loader *loader, int64_t total)
{
    const singa_dataset_info *info = &loader->dataset->info;
    int rank = loader->options.rank;
    int ranks = loader->options.ranks;
    int64_t size = start_of_share(total, rank + 1, ranks) - start_of_share(total, rank, ranks);
    return (singa_batch){create_tensor(scope, info->sample_dtype, info->sample_shape, size),
                         create_tensor(scope, info->target_dtype, info->target_shape, size), size,
                         total};
}

static batch_queue *create_queue(singa_scope *scope, const singa_loader *loader)
{
    const singa_dataset_info *info = &loader->dataset->info;
    const sample_source *source = dataset_source(loader->dataset, loader->split);
    int workers = loader->options.workers;
    if (workers < 0)
        workers = source->is_slow ? singa_scope_threads(scope) : 0;
    return queue_create(
        scope, (queue_layout){
                   .source = source,
                   .sample_bytes = row_bytes(info->sample_dtype, info->sample_shape),
                   .target_bytes = row_bytes(info->target_dtype, info->target_shape),
                   .batch_size = loader->full.size,
                   .workers = workers,
                   .augment = loader->options.augment && loader->split == SINGA_SPLIT_TRAIN,
               });
}

static singa_status check_request(singa_scope *scope, const singa_dataset *dataset,
                                  singa_dataset_split split, const singa_loader_options *options)
{
    static const char *const names[SPLIT_COUNT] = {"training", "test", "validation"};
    if ((unsigned)split >= SPLIT_COUNT)
        return singa_fail(scope, SINGA_ERROR_ARGUMENT, "%d is no split", (int)split);
    if (dataset->info.sizes[split] == 0)
        return singa_fail(scope, SINGA_ERROR_ARGUMENT, "the data set has no %s split",
                          names[split]);
    if (options->batch_size < 1)
        return singa_fail(scope, SINGA_ERROR_ARGUMENT,
                          "the batch size must be at least 1, not %" PRId64, options->batch_size);
    if (options->drop_last && options->batch_size > dataset->info.sizes[split])
        return singa_fail(scope, SINGA_ERROR_ARGUMENT,
                          "%" PRId64 " samples do not fill one batch of %" PRId64
                          ", and short batches are dropped",
                          dataset->info.sizes[split], options->batch_size);
    if (options->rank < 0 || options->rank >= options->ranks)
        return singa_fail(scope, SINGA_ERROR_ARGUMENT, "there is no rank %d among %d",
                          options->rank, options->ranks);
    if (options->workers > MOST_WORKERS)
        return singa_fail(scope, SINGA_ERROR_ARGUMENT, "a loader takes at most %d workers, not %d",
                          MOST_WORKERS, options->workers);
    if (singa_scope_is_recording(scope))
        return singa_fail(scope, SINGA_ERROR_STATE, "a loader cannot be created while recording");
    return SINGA_OK;
}

singa_loader *singa_loader_create(singa_scope *scope, const singa_dataset *dataset,
                                  singa_dataset_split split, const singa_loader_options *options)
{
    singa_loader_options chosen = SINGA_LOADER_DEFAULTS;
    singa_merge_options(scope, &chosen, options);
    if (!given(scope, dataset, "the data set") ||
        check_request(scope, dataset, split, &chosen) != SINGA_OK)
        return NULL;
    singa_loader *loader = allocate_zeroed(scope, 1, sizeof *loader);
    if (!loader)
        return NULL;
    loader->options = chosen;
    loader->dataset = dataset;
    loader->split = split;

    int64_t count = dataset->info.sizes[split];
    int64_t total = MIN(chosen.batch_size, count);
    int64_t rest = chosen.drop_last ? 0 : count % total;
    loader->batches = count / total + (rest > 0);
    loader->full = create_batch(scope, loader, total);
    if (rest > 0)
        loader->last = create_batch(scope, loader, rest);
    loader->order = order_create(scope, count, chosen.seed, chosen.shuffle);
    loader->queue = create_queue(scope, loader);
    if (!failed(scope))
        return loader;
    singa_loader_destroy(loader);
    return NULL;
}

void singa_loader_destroy(singa_loader *loader)
{
    if (!loader)
        return;
    queue_destroy(loader->queue);
    order_free(&loader->order);
    singa_release(loader->full.samples);
    singa_release(loader->full.targets);
    singa_release(loader->last.samples);
    singa_release(loader->last.targets);
    free(loader);
}

int64_t singa_loader_batches(const singa_loader *loader)
{
    return loader ? loader->batches : 0;
}

singa_loader_position singa_loader_tell(const singa_loader *loader)
{
    return loader ? loader->position : (singa_loader_position){0};
}

singa_status singa_loader_seek(singa_scope *scope, singa_loader *loader,
                               singa_loader_position position)
{
    if (!given(scope, loader, "the loader"))
        return singa_scope_status(scope);
    if (position.epoch < 0 || position.epoch > INT64_MAX / 2 || position.batch < 0 ||
        position.batch >= loader->batches)
        return singa_fail(scope, SINGA_ERROR_ARGUMENT,
                          "there is no batch %" PRId64 " of epoch %" PRId64
                          ": an epoch has %" PRId64 " batches",
                          position.batch, position.epoch, loader->batches);
    go_to(loader, position);
    return SINGA_OK;
}
