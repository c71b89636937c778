/* The batch loader: a seeded order for each epoch, gathered into tensors that never change. */
#include "dataset.h"

#include <singa/ops.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    CACHE_LINE_BYTES = 64,
    /* Shuffled rows miss every cache. Asking for a few ahead overlaps the waits; past the start
     * of a long row the hardware's own prefetcher takes over. */
    ROWS_AHEAD = 4,
    PREFETCH_BYTES = 1024
};

struct singa_loader {
    singa_loader_options options;
    const singa_dataset *dataset;
    singa_split split;
    int64_t count;
    int64_t batches;
    singa_batch full;
    singa_batch last; /* of size 0 unless the last batch is short */
    singa_loader_position position;
    int64_t *order; /* NULL unless shuffling */
    int64_t order_epoch;
    int64_t shift;  /* of a text's windows, in that epoch */
    void *gathered; /* one batch of samples or of targets */
};

/* ---- The order. Saved positions rely on it, so it must never change. ---- */

/* SplitMix64 (Steele, Lea and Flood, 2014). */
static uint64_t next_random(uint64_t *state)
{
    *state += UINT64_C(0x9e3779b97f4a7c15);
    uint64_t bits = *state;
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

/* A draw from the incomplete run of `bound` values at the top would favour small results. */
static uint64_t random_below(uint64_t *state, uint64_t bound)
{
    for (;;) {
        uint64_t bits = next_random(state);
        if (bits - bits % bound <= -bound)
            return bits % bound;
    }
}

/* Fisher and Yates's shuffle, building the list as it goes. */
static void shuffle(singa_loader *loader)
{
    uint64_t state = loader->options.seed;
    state = next_random(&state) ^ (uint64_t)loader->position.epoch;
    state = next_random(&state);
    for (int64_t index = 0; index < loader->count; index++) {
        uint64_t other = random_below(&state, index + 1);
        loader->order[index] = loader->order[other];
        loader->order[other] = index;
    }
    if (loader->split == SINGA_TRAIN)
        loader->shift = (int64_t)random_below(&state, loader->dataset->spare_bytes + 1);
    loader->order_epoch = loader->position.epoch;
}

/* ---- Batches ---- */

static size_t row_bytes(singa_dtype dtype, singa_shape row)
{
    return shape_count(row) * singa_dtype_size(dtype);
}

static void gather(char *to, const char *from, size_t bytes, const int64_t *rows, int64_t count)
{
    for (int64_t index = -ROWS_AHEAD; index < count; index++) {
        if (index + ROWS_AHEAD < count) {
            const char *ahead = from + rows[index + ROWS_AHEAD] * bytes;
            for (size_t offset = 0; offset < MIN(bytes, PREFETCH_BYTES); offset += CACHE_LINE_BYTES)
                __builtin_prefetch(ahead + offset);
        }
        if (index >= 0)
            memcpy(to + index * bytes, from + rows[index] * bytes, bytes);
    }
}

static void deliver(singa_scope *scope, singa_loader *loader, const host_array *array,
                    singa_tensor *tensor)
{
    int64_t first = loader->position.batch * loader->full.size;
    int64_t count = singa_tensor_size(tensor, 0);
    size_t bytes = row_bytes(array->dtype, shape_without_first(array->shape));
    const void *rows = (const char *)array->data + first * bytes;
    if (loader->order) {
        gather(loader->gathered, array->data, bytes, loader->order + first, count);
        rows = loader->gathered;
    }
    singa_write(scope, tensor, rows, count * bytes);
}

/* `lead` is 0 for the samples and 1 for their targets. */
static void deliver_text(singa_scope *scope, singa_loader *loader, int lead, singa_tensor *tensor)
{
    const singa_dataset *dataset = loader->dataset;
    const uint8_t *text = dataset->text.data;
    text += dataset->starts[loader->split] + loader->shift + lead;
    int64_t first = loader->position.batch * loader->full.size;
    int64_t count = singa_tensor_size(tensor, 0);
    int64_t context = dataset->context;
    int64_t *tokens = loader->gathered;
    for (int64_t row = 0; row < count; row++) {
        int64_t window = loader->order ? loader->order[first + row] : first + row;
        for (int64_t place = 0; place < context; place++)
            tokens[row * context + place] = text[window * context + place];
    }
    singa_write(scope, tensor, tokens, count * context * sizeof *tokens);
}

singa_batch singa_loader_next(singa_scope *scope, singa_loader *loader)
{
    if (!given(scope, loader, "the loader"))
        return (singa_batch){0};
    singa_loader_position *position = &loader->position;
    if (loader->order && loader->order_epoch != position->epoch)
        shuffle(loader);
    bool ends_epoch = position->batch == loader->batches - 1;
    singa_batch batch = ends_epoch && loader->last.size > 0 ? loader->last : loader->full;
    if (loader->dataset->text.data) {
        deliver_text(scope, loader, 0, batch.samples);
        deliver_text(scope, loader, 1, batch.targets);
    } else {
        deliver(scope, loader, &loader->dataset->samples[loader->split], batch.samples);
        deliver(scope, loader, &loader->dataset->targets[loader->split], batch.targets);
    }
    if (failed(scope))
        return (singa_batch){0};
    position->epoch += ends_epoch;
    position->batch = ends_epoch ? 0 : position->batch + 1;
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

static singa_batch create_batch(singa_scope *scope, const singa_dataset_info *info, int64_t size)
{
    return (singa_batch){create_tensor(scope, info->sample_dtype, info->sample_shape, size),
                         create_tensor(scope, info->target_dtype, info->target_shape, size), size};
}

static singa_status check_request(singa_scope *scope, const singa_dataset *dataset,
                                  singa_split split, const singa_loader_options *options)
{
    if ((split != SINGA_TRAIN && split != SINGA_TEST) || dataset->info.sizes[split] == 0)
        return singa_fail(scope, SINGA_ERROR_ARGUMENT, "the data set has no %s split",
                          split == SINGA_TRAIN ? "training" : "test");
    if (options->batch_size < 1)
        return singa_fail(scope, SINGA_ERROR_ARGUMENT,
                          "the batch size must be at least 1, not %" PRId64, options->batch_size);
    if (options->drop_last && options->batch_size > dataset->info.sizes[split])
        return singa_fail(scope, SINGA_ERROR_ARGUMENT,
                          "%" PRId64 " samples do not fill one batch of %" PRId64
                          ", and short batches are dropped",
                          dataset->info.sizes[split], options->batch_size);
    if (singa_scope_is_recording(scope))
        return singa_fail(scope, SINGA_ERROR_STATE, "a loader cannot be created while recording");
    return SINGA_OK;
}

singa_loader *singa_loader_create(singa_scope *scope, const singa_dataset *dataset,
                                  singa_split split, const singa_loader_options *options)
{
    singa_loader_options chosen = SINGA_LOADER_DEFAULTS;
    singa_merge_options(scope, &chosen, options);
    if (!given(scope, dataset, "the data set") ||
        check_request(scope, dataset, split, &chosen) != SINGA_OK)
        return NULL;
    singa_loader *loader = allocate_zeroed(scope, 1, sizeof *loader);
    if (!loader)
        return NULL;
    const singa_dataset_info *info = &dataset->info;
    loader->options = chosen;
    loader->dataset = dataset;
    loader->split = split;
    loader->count = info->sizes[split];
    loader->order_epoch = -1;

    int64_t size = MIN(chosen.batch_size, loader->count);
    int64_t rest = chosen.drop_last ? 0 : loader->count % size;
    loader->batches = loader->count / size + (rest > 0);
    loader->full = create_batch(scope, info, size);
    if (rest > 0)
        loader->last = create_batch(scope, info, rest);
    if (chosen.shuffle)
        loader->order = allocate_zeroed(scope, loader->count, sizeof *loader->order);
    if (chosen.shuffle || dataset->text.data) {
        size_t widest = MAX(row_bytes(info->sample_dtype, info->sample_shape),
                            row_bytes(info->target_dtype, info->target_shape));
        loader->gathered = allocate_zeroed(scope, size, widest);
    }
    if (!failed(scope))
        return loader;
    singa_loader_destroy(loader);
    return NULL;
}

void singa_loader_destroy(singa_loader *loader)
{
    if (!loader)
        return;
    singa_release(loader->full.samples);
    singa_release(loader->full.targets);
    singa_release(loader->last.samples);
    singa_release(loader->last.targets);
    free(loader->order);
    free(loader->gathered);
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
    if (position.epoch < 0 || position.epoch == INT64_MAX || position.batch < 0 ||
        position.batch >= loader->batches)
        return singa_fail(scope, SINGA_ERROR_ARGUMENT,
                          "there is no batch %" PRId64 " of epoch %" PRId64
                          ": an epoch has %" PRId64 " batches",
                          position.batch, position.epoch, loader->batches);
    loader->position = position;
    return SINGA_OK;
}
