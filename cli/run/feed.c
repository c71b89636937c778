/* The inputs of singa run: image files, a data set that is read as in training, or tensors. */
#include "feed.h"

#include "content.h"
#include "image_list.h"
#include "match.h"

#include <singa/csv.h>
#include <singa/extend.h>
#include <singa/functions.h>
#include <singa/image.h>
#include <singa/onnx.h>

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { USUAL_BATCH_SIZE = 64, USUAL_IMAGE_SIZE = 224, USUAL_CHANNELS = 3 };

static size_t count_inputs(const singa_module *model)
{
    size_t count = 1;
    while (singa_module_input(model, count))
        count++;
    return count;
}

/* Of one sample. A size that may vary is not positive. */
static singa_shape sample_shape(const feed_request *request)
{
    const singa_port *input = singa_module_input(request->model, 0);
    singa_shape shape = request->known->info.input_shape;
    if (shape.rank > 0 || !input || input->shape.rank < 1)
        return shape;
    shape.rank = input->shape.rank - 1;
    memcpy(shape.sizes, input->shape.sizes + 1, shape.rank * sizeof *shape.sizes);
    return shape;
}

/* ---- Images ---- */

static int64_t first_positive(int64_t given, int64_t known, int64_t usual)
{
    if (given > 0)
        return given;
    return known > 0 ? known : usual;
}

static bool is_channel_count(int64_t size)
{
    return size == 1 || size == USUAL_CHANNELS;
}

static singa_tensor *read_image(singa_scope *scope, const feed_request *request, const char *path)
{
    const singa_dataset_options *reading = &request->reading;
    singa_shape known = sample_shape(request);
    if (known.rank != 3)
        known = SINGA_SHAPE(0, 0, 0);
    if (is_channel_count(known.sizes[2]) && !is_channel_count(known.sizes[0]))
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "the model takes its channels last, but images are read with them first; give "
                   "it an .npy file");
    singa_shape shape =
        SINGA_SHAPE(first_positive(reading->channels, known.sizes[0], USUAL_CHANNELS),
                    first_positive(reading->image_size, known.sizes[1], USUAL_IMAGE_SIZE),
                    first_positive(reading->image_size, known.sizes[2], USUAL_IMAGE_SIZE));
    singa_dataset_options options = *reading;
    options.preparation = request->known->info.preparation;
    if (!options.preparation)
        options.channels = shape.sizes[0];
    return singa_image_prepare(scope, path, shape, &options);
}

static singa_tensor *read_images(singa_scope *scope, const input_feed *feed)
{
    int64_t count = feed->end - feed->first;
    singa_tensor **images = must(calloc(count, sizeof *images));
    for (int64_t index = 0; index < count; index++)
        images[index] = read_image(scope, &feed->request, feed->images[feed->first + index]);
    singa_tensor *batch = singa_stack(scope, images, count, 0);
    free(images);
    return batch;
}

/* ---- Data sets ---- */

static singa_dataset_options options_for_prediction(const feed_request *request)
{
    const singa_module_info *info = &request->known->info;
    singa_dataset_options options = request->reading;
    options.test_only = true;
    options.label_kind = SINGA_LABEL_NONE;
    options.preparation = info->preparation;
    options.class_count = info->class_count;
    options.class_names = info->class_names;
    return options;
}

static void start_loader(singa_scope *scope, input_feed *feed)
{
    const int64_t *sizes = singa_dataset_get_info(feed->data)->sizes;
    singa_dataset_split split = sizes[SINGA_SPLIT_TEST] > 0 ? SINGA_SPLIT_TEST : SINGA_SPLIT_TRAIN;
    feed->samples = sizes[split];
    singa_loader_options order = SINGA_LOADER_DEFAULTS;
    order.batch_size = feed->batch_size;
    order.shuffle = false;
    order.augment = false;
    feed->loader = singa_loader_create(scope, feed->data, split, &order);
}

static void open_table(singa_scope *scope, input_feed *feed)
{
    singa_dataset_options options = options_for_prediction(&feed->request);
    const char *path = feed->request.paths[0];
    /* An array's raw numbers would pass for scaled ones. */
    if (text_has_extension(path, ".npy") || text_has_extension(path, ".npz") ||
        content_of(path) == HOLDS_IMAGE)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "%s: the model was trained on a table, and needs one with the same columns",
                   path);
    feed->data = singa_dataset_open(scope, path, &options);
    start_loader(scope, feed);
}

/* Image records, a batch of CIFAR, or a folder of such files or of IDX files. */
static bool names_packed_images(const char *path)
{
    if (is_folder(path))
        return !folder_has_image(path);
    content kind = content_of(path);
    return kind == HOLDS_IMAGE_RECORDS || (kind == HOLDS_DATA && text_has_extension(path, ".bin"));
}

static void open_packed_images(singa_scope *scope, input_feed *feed)
{
    singa_dataset_options options = options_for_prediction(&feed->request);
    const char *path = feed->request.paths[0];
    feed->data = singa_dataset_open(scope, path, &options);
    if (is_folder(path))
        singa_fail_context(scope, "%s holds no image file", path);

    /* A model that saved no transforms gets images of its own size, as it does from image files. */
    const singa_dataset_info *info = singa_dataset_get_info(feed->data);
    singa_shape wanted = sample_shape(&feed->request);
    bool differs = wanted.rank == 3 && info->sample_dtype == SINGA_UINT8 &&
                   memcmp(info->sample_shape.sizes, wanted.sizes, 3 * sizeof *wanted.sizes) != 0;
    if (differs && !options.preparation && !options.transform) {
        options.channels = first_positive(options.channels, wanted.sizes[0], 0);
        options.image_size = first_positive(
            options.image_size, wanted.sizes[1] == wanted.sizes[2] ? wanted.sizes[1] : 0, 0);
        singa_dataset_close(feed->data);
        feed->data = singa_dataset_open(scope, path, &options);
    }
    start_loader(scope, feed);
}

/* ---- Tensors ---- */

static singa_tensor *read_tensor(singa_scope *scope, const char *path, singa_dtype dtype)
{
    if (text_has_extension(path, ".pb"))
        return singa_load_onnx_tensor(scope, path);
    if (text_has_extension(path, ".csv") || text_has_extension(path, ".tsv"))
        return singa_load_csv(scope, path, dtype);
    singa_archive *archive = singa_archive_open(scope, path);
    singa_tensor *tensor =
        singa_archive_load(scope, archive, singa_archive_find(archive, "x") ? "x" : NULL);
    singa_archive_close(archive);
    return tensor;
}

/* NumPy's own types are float64 and int64, whatever the model takes. uint8 stands for pixels. */
static singa_tensor *fit_dtype(singa_scope *scope, singa_tensor *tensor, singa_dtype wanted)
{
    singa_dtype own = singa_tensor_dtype(tensor);
    bool is_widened = own == SINGA_INT32 && wanted == SINGA_INT64;
    if (is_widened || (singa_dtype_is_float(own) && singa_dtype_is_float(wanted)))
        return singa_cast(scope, tensor, wanted);
    return tensor;
}

/* One sample may come without the batch's axis, and samples of one channel or value without theirs.
 */
static singa_tensor *fit_shape(singa_scope *scope, singa_tensor *tensor, singa_shape sample)
{
    singa_shape own = singa_tensor_shape(tensor);
    if (sample.rank > 0 && sample.sizes[0] == 1 && own.rank >= sample.rank - 1 &&
        own.rank <= sample.rank)
        tensor = singa_unsqueeze(scope, tensor, own.rank - sample.rank + 1);
    if (sample.rank > 0 && singa_tensor_rank(tensor) == sample.rank)
        tensor = singa_unsqueeze(scope, tensor, 0);
    return tensor;
}

static void open_tensors(singa_scope *scope, input_feed *feed)
{
    const feed_request *request = &feed->request;
    feed->tensors = must(calloc(feed->width, sizeof *feed->tensors));
    for (size_t index = 0; index < feed->width; index++) {
        const singa_port *input = singa_module_input(request->model, index);
        singa_dtype dtype = input ? input->dtype : SINGA_FLOAT32;
        feed->tensors[index] =
            fit_dtype(scope, read_tensor(scope, request->paths[index], dtype), dtype);
    }
    if (feed->width == 1)
        feed->tensors[0] = fit_shape(scope, feed->tensors[0], sample_shape(request));
    feed->samples = MAX(singa_tensor_size(feed->tensors[0], 0), 1);
    /* In a model that we have not trained, the first axis need not count samples. */
    bool is_foreign = request->model && (request->known->info.input_shape.rank == 0 ||
                                         (request->is_onnx && !fixed_batch_size(request->model)));
    if (request->batch_size == 0 && is_foreign)
        feed->batch_size = feed->samples;
}

static singa_tensor *slice_tensor(singa_scope *scope, const input_feed *feed, singa_tensor *tensor)
{
    if (feed->batch_size >= feed->samples)
        return tensor;
    return singa_slice(scope, tensor, 0, feed->first, feed->end, 1);
}

/* ---- The feed ---- */

input_feed feed_open(singa_scope *scope, feed_request request)
{
    input_feed feed = {
        .request = request,
        .width = count_inputs(request.model),
        .batch_size =
            first_positive(request.batch_size, fixed_batch_size(request.model), USUAL_BATCH_SIZE),
    };
    feed.batch = must(calloc(feed.width, sizeof *feed.batch));
    if (singa_scope_status(scope) != SINGA_OK)
        return feed;
    bool takes_table = heritage_takes_table(request.known);
    bool takes_images = feed.width == 1 && !takes_table;
    if (takes_images && request.path_count == 1 && names_packed_images(request.paths[0]))
        open_packed_images(scope, &feed);
    else if (takes_images && names_images(request.paths[0]))
        feed.images = list_images(scope, request.paths, request.path_count, &feed.samples);
    else if (request.path_count != feed.width)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the model takes %zu input%s, not %zu", feed.width,
                   plural((int64_t)feed.width), request.path_count);
    else if (takes_table)
        open_table(scope, &feed);
    else
        open_tensors(scope, &feed);
    return feed;
}

bool feed_next(singa_scope *scope, input_feed *feed)
{
    if (feed->end == feed->samples || singa_scope_status(scope) != SINGA_OK)
        return false;
    feed->first = feed->end;
    feed->end += MIN(feed->batch_size, feed->samples - feed->first);
    if (feed->images)
        feed->batch[0] = read_images(scope, feed);
    if (feed->loader)
        feed->batch[0] = singa_loader_next(scope, feed->loader).samples;
    for (size_t index = 0; feed->tensors && index < feed->width; index++)
        feed->batch[index] = slice_tensor(scope, feed, feed->tensors[index]);
    return singa_scope_status(scope) == SINGA_OK;
}

void feed_close(input_feed *feed)
{
    for (int64_t index = 0; feed->images && index < feed->samples; index++)
        free(feed->images[index]);
    free(feed->images);
    free(feed->tensors);
    free(feed->batch);
    singa_loader_destroy(feed->loader);
    singa_dataset_close(feed->data);
}
