/* A split that is stored as two arrays: its checks, its forms and its source. */
#include "pairs.h"

#include "archive.h"
#include "rows.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* ---- The source ---- */

typedef struct row_pair {
    row_store samples;
    row_store targets;
} row_pair;

static void read_pair(singa_scope *scope, const void *state, const sample_request *request,
                      void *sample, void *target)
{
    const row_pair *pair = state;
    rows_read(scope, &pair->samples, request->index, 1, sample);
    rows_read(scope, &pair->targets, request->index, 1, target);
}

static void expect_pair(const void *state, int64_t index)
{
    const row_pair *pair = state;
    rows_expect(&pair->samples, index);
    rows_expect(&pair->targets, index);
}

static void share_pair(singa_scope *scope, void *state, sample_cache *cache)
{
    row_pair *pair = state;
    rows_share(scope, &pair->samples, cache);
    rows_share(scope, &pair->targets, cache);
}

static void release_pair(void *state)
{
    row_pair *pair = state;
    rows_free(&pair->samples);
    rows_free(&pair->targets);
    free(pair);
}

static const source_methods pair_methods = {
    .read = read_pair,
    .expect = expect_pair,
    .share = share_pair,
    .release = release_pair,
};

/* ---- Forms ---- */

typedef struct sample_form {
    singa_dtype dtype;
    singa_shape shape;
} sample_form;

static sample_form form_of_samples(const stored_array *samples)
{
    sample_form form = {SINGA_FLOAT32, shape_without_first(samples->shape)};
    if (samples->dtype == SINGA_UINT8)
        form.dtype = SINGA_UINT8;
    if (samples->dtype == SINGA_INT32 || samples->dtype == SINGA_INT64)
        form.dtype = SINGA_INT64;
    if (form.shape.rank == 0)
        form.shape = SINGA_SHAPE(1);
    if (form.dtype == SINGA_UINT8 && form.shape.rank == 2)
        form.shape = SINGA_SHAPE(1, form.shape.sizes[0], form.shape.sizes[1]);
    return form;
}

static sample_form form_of_targets(const stored_array *targets)
{
    bool is_float = singa_dtype_is_float(targets->dtype);
    sample_form form = {is_float ? SINGA_FLOAT32 : SINGA_INT64,
                        shape_without_first(targets->shape)};
    if (!is_float && form.shape.rank == 1 && form.shape.sizes[0] == 1)
        form.shape = SINGA_SCALAR_SHAPE;
    return form;
}

/* Records a split's form, or checks it against the one that the other split gave. */
static void settle_form(singa_scope *scope, const char *name, sample_form own, bool is_first,
                        singa_dtype *dtype, singa_shape *shape)
{
    if (is_first) {
        *dtype = own.dtype;
        *shape = own.shape;
    } else if (own.dtype != *dtype || own.shape.rank != shape->rank ||
               memcmp(own.shape.sizes, shape->sizes, shape->rank * sizeof *shape->sizes) != 0) {
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "%s has %s %s for each sample, but the other split %s %s", name,
                   singa_dtype_name(own.dtype), singa_format_shape(own.shape).text,
                   singa_dtype_name(*dtype), singa_format_shape(*shape).text);
    }
}

static void check_counts(singa_scope *scope, const stored_array *samples,
                         const stored_array *targets)
{
    const stored_array *pair[] = {samples, targets};
    for (size_t index = 0; index < COUNT_OF(pair); index++) {
        singa_shape shape = pair[index]->shape;
        if (shape.rank == 0 || shape_count(shape) == 0)
            singa_fail(scope, SINGA_ERROR_FORMAT, "%s holds no samples: its shape is %s",
                       pair[index]->name, singa_format_shape(shape).text);
    }
    if (samples->shape.sizes[0] != targets->shape.sizes[0])
        singa_fail(scope, SINGA_ERROR_FORMAT, "%s has %" PRId64 " samples, but %s has %" PRId64,
                   samples->name, samples->shape.sizes[0], targets->name, targets->shape.sizes[0]);
}

/* ---- Reading, a piece at a time ---- */

typedef struct intake {
    singa_dtype dtype;
    int64_t row_values;
    row_store *store;
    bool are_labels;
    int64_t greatest;    /* of integers */
    int64_t odd_sample;  /* the first with a NaN, an infinity or a label that is no class; or -1 */
    int64_t odd_integer; /* that label */
} intake;

static bool is_odd(intake *taken, const host_array *piece, int64_t index)
{
    if (piece->dtype == SINGA_FLOAT32)
        return !isfinite(((const float *)piece->data)[index]);
    int64_t value = ((const int64_t *)piece->data)[index];
    taken->greatest = MAX(taken->greatest, value);
    taken->odd_integer = value;
    return taken->are_labels && (value < 0 || value >= MAX_CLASSES);
}

static void take_piece(singa_scope *scope, void *user, host_array *piece)
{
    intake *taken = user;
    array_convert(scope, piece, taken->dtype);
    if (failed(scope))
        return;
    int64_t count = piece->dtype == SINGA_UINT8 ? 0 : shape_count(piece->shape);
    for (int64_t index = 0; index < count && taken->odd_sample < 0; index++)
        if (is_odd(taken, piece, index))
            taken->odd_sample = taken->store->count + index / taken->row_values;
    rows_append(scope, taken->store, piece->data, piece->shape.sizes[0]);
}

/* Returns the greatest integer plus one, or 0. */
static int64_t take_array(singa_scope *scope, const stored_array *array, sample_form form,
                          bool are_labels, uint64_t memory_limit, row_store *store)
{
    intake taken = {form.dtype, shape_count(form.shape), store, are_labels, -1, -1, 0};
    size_t row_bytes = taken.row_values * singa_dtype_size(form.dtype);
    bool fits = (uint64_t)array->shape.sizes[0] <= memory_limit / row_bytes;
    *store = rows_create(row_bytes, fits ? memory_limit : 0);
    if (array->tensor) {
        host_array whole = array_from_tensor(scope, array->tensor);
        take_piece(scope, &taken, &whole);
        free(whole.data);
    } else {
        archive_read_pieces(scope, array->archive, array->entry, take_piece, &taken);
    }

    if (taken.odd_sample >= 0 && form.dtype == SINGA_FLOAT32)
        singa_log_message(SINGA_LOG_WARNING, "%s holds NaN or infinity, first in sample %" PRId64,
                          array->name, taken.odd_sample);
    else if (taken.odd_sample >= 0)
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "%s gives sample %" PRId64 " the label %" PRId64
                   ", but classes run from 0 to at most %d; store other targets as floats",
                   array->name, taken.odd_sample, taken.odd_integer, MAX_CLASSES - 1);
    return MIN(taken.greatest, INT64_MAX - 1) + 1;
}

stored_array stored_in_archive(singa_scope *scope, const char *name, singa_archive *archive,
                               const char *entry)
{
    const singa_entry *found = archive_loadable_entry(scope, archive, entry);
    if (!found)
        return (stored_array){.name = name, .archive = archive};
    return (stored_array){name, found->dtype, found->shape, NULL, archive, entry};
}

void dataset_add_pair(singa_scope *scope, singa_dataset *dataset, singa_dataset_split split,
                      stored_array samples, stored_array targets)
{
    if (!failed(scope))
        check_counts(scope, &samples, &targets);
    if (failed(scope))
        return;
    singa_dataset_info *info = &dataset->info;
    bool is_first =
        !dataset->sources[SINGA_SPLIT_TRAIN].methods && !dataset->sources[SINGA_SPLIT_TEST].methods;
    sample_form sample = form_of_samples(&samples);
    sample_form target = form_of_targets(&targets);
    settle_form(scope, samples.name, sample, is_first, &info->sample_dtype, &info->sample_shape);
    settle_form(scope, targets.name, target, is_first, &info->target_dtype, &info->target_shape);
    row_pair *pair = allocate_zeroed(scope, 1, sizeof *pair);
    if (!pair)
        return;

    uint64_t limit = dataset->options.memory_limit;
    int64_t tokens = take_array(scope, &samples, sample, false, limit, &pair->samples);
    int64_t classes = take_array(scope, &targets, target, true, limit, &pair->targets);
    info->tokens = MAX(info->tokens, tokens);
    info->classes = MAX(info->classes, classes);
    bool on_disk = pair->samples.on_disk || pair->targets.on_disk;
    info->streamed |= on_disk;
    dataset->sources[split] = (sample_source){&pair_methods, pair, pair->samples.count, on_disk};
}
