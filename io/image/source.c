/* The source that decodes and transforms the images of another. */
#include "source.h"

#include "preparation.h"
#include "recipe.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(COUNT_OF(((workspace *)NULL)->image) == TRANSFORM_BUFFERS, "transforms use them");

/* Up to this size, to transform planes takes less time than to hand them to a worker. */
enum { MOST_QUICK_PIXELS = 64 * 64 };

typedef struct image_source {
    sample_source stored;
    image_survey survey;
    image_recipe recipe;
    singa_shape planes_shape;  /* of an image that is stored or kept as planes */
    sample_cache *cache;       /* for files that are decoded when they are asked for; or NULL */
    uint8_t *planes;           /* all the images, if they are kept decoded... */
    singa_pool_object *shared; /* ...and what they lie in, if that is a pool */
    int64_t *labels;
    bool is_verbatim[2]; /* without and with augmenting: the transform changes nothing */
} image_source;

/* ---- Reading ---- */

static int64_t stored_index(const image_source *self, int64_t index)
{
    return self->survey.kept ? self->survey.kept[index] : index;
}

static image_file read_file(singa_scope *scope, const image_source *self, int64_t index,
                            const transform *steps, uint64_t *random, workspace *space,
                            void *sample)
{
    const sample_source *stored = &self->stored;
    image_file file =
        stored->methods->read_image(scope, stored->state, stored_index(self, index), space);
    image_header header = image_inspect(scope, file.data, failed(scope) ? 0 : file.bytes);
    transform_apply(scope, steps, (transform_input){.file = &header, .cache = self->cache}, random,
                    space->image, sample);
    blame_image(scope, stored, stored_index(self, index), !self->survey.kept);
    return file;
}

static void read_sample(singa_scope *scope, const void *state, const sample_request *request,
                        void *sample, void *target)
{
    const image_source *self = state;
    const sample_source *stored = &self->stored;
    const transform *steps = request->augment ? &self->recipe.training : &self->recipe.evaluation;
    uint64_t seed = request->seed;
    uint64_t *random = request->augment ? &seed : NULL;
    workspace *space = request->space;
    if (stored->methods->read_image && !self->planes) {
        *(int64_t *)target =
            read_file(scope, self, request->index, steps, random, space, sample).label;
        return;
    }

    bool is_verbatim = self->is_verbatim[request->augment];
    size_t bytes = shape_count(self->planes_shape);
    uint8_t *planes = is_verbatim ? sample : buffer_reserve(scope, &space->image[1], bytes);
    if (!planes)
        return;
    if (self->planes) {
        memcpy(planes, self->planes + request->index * bytes, bytes);
        *(int64_t *)target = self->labels[request->index];
    } else {
        stored->methods->read(scope, stored->state, request, planes, target);
    }
    if (!is_verbatim)
        transform_apply(scope, steps,
                        (transform_input){.planes = planes, .shape = self->planes_shape}, random,
                        space->image, sample);
}

static void expect(const void *state, int64_t index)
{
    const image_source *self = state;
    if (self->stored.methods->expect && !self->planes)
        self->stored.methods->expect(self->stored.state, stored_index(self, index));
}

static image_file read_image(singa_scope *scope, const void *state, int64_t index, workspace *space)
{
    const image_source *self = state;
    return self->stored.methods->read_image(scope, self->stored.state, stored_index(self, index),
                                            space);
}

static char *name_image(singa_scope *scope, const void *state, int64_t index)
{
    const image_source *self = state;
    return self->stored.methods->name(scope, self->stored.state, stored_index(self, index));
}

static void release(void *state)
{
    image_source *self = state;
    self->stored.methods->release(self->stored.state);
    free(self->survey.kept);
    if (!self->shared)
        free(self->planes);
    singa_pool_release(self->shared);
    free(self->labels);
    free(self);
}

static const source_methods over_planes = {
    .read = read_sample, .expect = expect, .release = release};

/* The files stay within reach, for a writer that copies them as they are. */
static const source_methods over_files = {
    .read = read_sample,
    .read_image = read_image,
    .name = name_image,
    .expect = expect,
    .release = release,
};

/* ---- Keeping small images decoded ---- */

typedef struct keeping {
    image_source *source;
    content_hash *hashes; /* of each file, if there is a cache */
} keeping;

static void take_note(singa_scope *scope, const keeping *work, int64_t index, image_file file)
{
    work->source->labels[index] = file.label;
    if (work->hashes && !failed(scope))
        work->hashes[index] = hash_of(file.data, file.bytes);
}

static void hash_to_find(singa_scope *scope, void *user, int64_t index, workspace *space)
{
    const keeping *work = user;
    const image_source *self = work->source;
    take_note(scope, work, index, read_image(scope, self, index, space));
    blame_image(scope, &self->stored, stored_index(self, index), !self->survey.kept);
}

static void decode_to_keep(singa_scope *scope, void *user, int64_t index, workspace *space)
{
    const keeping *work = user;
    const image_source *self = work->source;
    const int64_t *sizes = self->planes_shape.sizes;
    /* The crop does nothing, unless the file has changed since its size was seen. */
    transform steps = {.steps = {{.kind = CENTER_CROP, .size = {sizes[1], sizes[2]}}},
                       .count = 1,
                       .channels = sizes[0]};
    uint8_t *planes = self->planes + index * shape_count(self->planes_shape);
    take_note(scope, work, index, read_file(scope, self, index, &steps, NULL, space, planes));
}

/* What has failed on a thread is done again, for its error. */
static void do_for_each(singa_scope *scope, image_task *task, keeping *work)
{
    int64_t count = work->source->survey.count;
    bool *is_done = allocate_zeroed(scope, count, sizeof *is_done);
    if (!is_done)
        return;
    try_each(scope, task, work, count, is_done);
    workspace space = {0};
    for (int64_t index = 0; index < count && !failed(scope); index++)
        if (!is_done[index])
            task(scope, work, index, &space);
    workspace_free(&space);
    free(is_done);
}

static singa_cache_name name_of_all(const keeping *work, singa_shape shape)
{
    const content_hash parts[] = {hash_of(work->hashes, shape.sizes[0] * sizeof *work->hashes),
                                  hash_of(shape.sizes, shape.rank * sizeof *shape.sizes)};
    return cache_name("images", hash_of(parts, sizeof parts));
}

/* Decoding hashes the files again, so the name is right even if one has changed meanwhile. */
static void keep_decoded(singa_scope *scope, image_source *self, sample_cache *cache)
{
    int64_t count = self->survey.count;
    const int64_t *sizes = self->planes_shape.sizes;
    singa_shape shape = SINGA_SHAPE(count, sizes[0], sizes[1], sizes[2]);
    keeping work = {self, cache ? allocate_zeroed(scope, count, sizeof *work.hashes) : NULL};
    self->labels = allocate_zeroed(scope, count, sizeof *self->labels);
    if (work.hashes) {
        do_for_each(scope, hash_to_find, &work);
        self->shared = cache_find(scope, cache, name_of_all(&work, shape), shape);
    }
    if (!self->shared) {
        self->planes = allocate_zeroed(scope, count, shape_count(self->planes_shape));
        do_for_each(scope, decode_to_keep, &work);
    }
    if (!self->shared && work.hashes)
        self->shared = cache_share(scope, cache, name_of_all(&work, shape), shape, self->planes);
    if (self->shared) {
        free(self->planes);
        self->planes = (uint8_t *)self->shared->data;
    }
    free(work.hashes);
}

/* ---- Opening ---- */

static bool is_verbatim(const transform *steps, singa_shape shape)
{
    extent size = {shape.sizes[1], shape.sizes[2]};
    for (const transform_step *step = steps->steps; step < steps->steps + steps->count; step++)
        if (step->kind > CENTER_CROP || !extents_equal(step_result(step, size), size))
            return false;
    return steps->channels == shape.sizes[0];
}

/* Returns whether the images are left as files. */
static bool set_up(singa_scope *scope, const singa_dataset *dataset, sample_source *source,
                   const image_recipe *recipe, const size_summary *sizes)
{
    image_source *self = source->state;
    extent common = sizes->common;
    self->recipe = *recipe;
    self->planes_shape = dataset->info.sample_shape;
    if (self->stored.methods->read_image) {
        self->planes_shape = SINGA_SHAPE(recipe->shape.sizes[0], common.height, common.width);
        source->is_slow = true;
        if (!self->survey.is_complete || common.height == 0 || sizes->longest_side > USUAL_SIDE ||
            source->count > dataset->options.memory_limit / shape_count(self->planes_shape)) {
            self->cache = dataset->cache;
            return true;
        }
        keep_decoded(scope, self, dataset->cache);
        source->is_slow = false;
    }
    self->is_verbatim[false] = is_verbatim(&recipe->evaluation, self->planes_shape);
    self->is_verbatim[true] = is_verbatim(&recipe->training, self->planes_shape);
    source->is_slow |= common.height * common.width > MOST_QUICK_PIXELS ||
                       recipe->shape.sizes[1] * recipe->shape.sizes[2] > MOST_QUICK_PIXELS;
    return false;
}

static void wrap(singa_scope *scope, singa_dataset *dataset, singa_dataset_split split,
                 const char *path, size_summary *sizes)
{
    sample_source *source = &dataset->sources[split];
    image_source *self = source->count > 0 ? allocate_zeroed(scope, 1, sizeof *self) : NULL;
    if (!self)
        return;
    self->stored = *source;
    source->methods = source->methods->read_image ? &over_files : &over_planes;
    source->state = self;
    if (!self->stored.methods->read_image) {
        const int64_t *stored = dataset->info.sample_shape.sizes;
        summary_add(sizes, (extent){stored[1], stored[2]});
        return;
    }
    self->survey = survey_images(scope, &self->stored, dataset->options.skip_unreadable, sizes);
    source->count = self->survey.count;
    if (source->count == 0)
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "%s: none of a split's %" PRId64 " images can be read", path,
                   self->stored.count);
    if (self->survey.kept && !failed(scope))
        dataset_leave_out(scope, dataset, split, self->stored.count, self->survey.kept,
                          source->count);
}

static bool holds_files(const singa_dataset *dataset)
{
    for (const sample_source *source = dataset->sources; source < dataset->sources + STORED_SPLITS;
         source++)
        if (source->count > 0 && source->methods->read_image)
            return true;
    return false;
}

/* A model's preparation is no request: other data may have been prepared already. */
static bool wants_planes_transformed(singa_scope *scope, const singa_dataset *dataset,
                                     const char *path)
{
    const singa_dataset_options *options = &dataset->options;
    const singa_dataset_info *info = &dataset->info;
    bool is_asked = options->image_size || options->channels || options->augment ||
                    options->transform || options->training_transform;
    if (is_image(info->sample_dtype, info->sample_shape))
        return is_asked || preparation_is_for_images(scope, options->preparation);
    if (is_asked || options->skip_unreadable)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "%s: options for images were given, but its samples are %s %s and an image is "
                   "uint8 [1 or 3, height, width]",
                   path, singa_dtype_name(info->sample_dtype),
                   singa_format_shape(info->sample_shape).text);
    return false;
}

void dataset_serve_images(singa_scope *scope, singa_dataset *dataset, const char *path)
{
    singa_dataset_info *info = &dataset->info;
    bool are_files = holds_files(dataset);
    if (failed(scope) || !(are_files || wants_planes_transformed(scope, dataset, path)))
        return;
    check_image_size(scope, dataset->options.image_size);
    size_summary sizes = {0};
    for (int split = 0; split < STORED_SPLITS; split++)
        wrap(scope, dataset, split, path, &sizes);
    if (failed(scope))
        return;

    image_recipe recipe;
    free((char *)info->preparation);
    info->preparation = recipe_choose(scope, &dataset->options, &sizes,
                                      are_files ? 0 : info->sample_shape.sizes[0], &recipe);
    bool has_files_left = false;
    for (int split = 0; split < STORED_SPLITS && !failed(scope); split++)
        if (dataset->sources[split].count > 0)
            has_files_left |= set_up(scope, dataset, &dataset->sources[split], &recipe, &sizes);
    if (are_files && !has_files_left)
        info->streamed = false;
    info->sample_dtype = recipe.evaluation.dtype;
    info->sample_shape = recipe.shape;
}
