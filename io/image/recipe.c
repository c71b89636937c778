/* Choosing the transforms of a data set: the options first, then the model's, then the usual. */
#include "recipe.h"

#include "preparation.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

/* CIFAR's recipe shifts 32 pixels by up to 4. */
enum { SIDE_PER_SHIFT = 8 };

/* Convolutional nets halve their input a few times. */
enum { SIDE_MULTIPLE = 8 };

/* With its border, it is still within what a step takes. */
enum { MAX_IMAGE_SIZE = 8192 };

typedef struct chooser {
    singa_scope *scope;
    const singa_dataset_options *options;
    const size_summary *sizes;
    bool are_files;
    bool are_small;
    int64_t channels;
    const char *saved; /* the model's transform, or NULL */
} chooser;

static extent own_size(const chooser *choice)
{
    const size_summary *sizes = choice->sizes;
    if (!choice->are_small && choice->are_files)
        return (extent){USUAL_SIDE, USUAL_SIDE};
    if (sizes->common.height > 0)
        return sizes->common;
    int64_t side = roundup(sizes->shorter_sides / sizes->count, SIDE_MULTIPLE);
    return (extent){side, side};
}

/* Another transform may suggest the size, and how to normalise. */
static char *usual_evaluation(const chooser *choice, const char *other)
{
    transform steps = transform_parse(choice->scope, other, choice->channels);
    if (failed(choice->scope))
        return NULL;
    int64_t side = choice->options->image_size;
    extent size = side > 0 ? (extent){side, side} : transform_result(&steps, choice->sizes->common);
    if (side == 0 && (size.height == 0 || steps.count == 0))
        size = own_size(choice);
    bool loses_border = !choice->are_small && !extents_equal(size, choice->sizes->common);
    char *fitting = usual_fitting(choice->scope, size, loses_border);
    const char *rest = other + steps.geometry_length;
    const char *gap = steps.geometry_length == 0 && steps.count > 0 ? " " : "";
    char *text = format_text(choice->scope, "%s%s%s", fitting, gap, rest);
    free(fitting);
    return text;
}

static char *usual_training(const chooser *choice, const char *evaluation, const transform *steps)
{
    extent size = transform_result(steps, (extent){0});
    const char *rest = evaluation + steps->geometry_length;
    if (!choice->are_small)
        return format_text(choice->scope, "random-resized-crop:%" PRId64 "x%" PRId64 " mirror%s",
                           size.height, size.width, rest);
    int64_t shift = howmany(MIN(size.height, size.width), SIDE_PER_SHIFT);
    return format_text(
        choice->scope, "%.*s pad:%" PRId64 " random-crop:%" PRId64 "x%" PRId64 " mirror%s",
        (int)steps->geometry_length, evaluation, shift, size.height, size.width, rest);
}

/* A transform that relies on these images' one size gets a first step that gives others that size.
 * The text is taken over, and the one that `steps` came from is returned. */
static char *parse_complete(const chooser *choice, char *text, transform *steps)
{
    singa_scope *scope = choice->scope;
    *steps = transform_parse(scope, text, choice->channels);
    if (failed(scope) || transform_result(steps, (extent){0}).height > 0)
        return text;
    extent common = choice->sizes->common;
    if (common.height == 0)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "the images differ in size, and \"%s\" does not give them one; add a crop or "
                   "resize:HEIGHTxWIDTH",
                   text);
    char *complete =
        format_text(scope, "resize:%" PRId64 "x%" PRId64 " %s", common.height, common.width, text);
    free(text);
    *steps = transform_parse(scope, complete, choice->channels);
    return complete;
}

static char *choose_evaluation(const chooser *choice, transform *steps)
{
    const singa_dataset_options *options = choice->options;
    const char *stated = options->transform;
    if (!stated && options->image_size == 0)
        stated = choice->saved;
    const char *other = options->training_transform ? options->training_transform : choice->saved;
    char *text = stated ? format_text(choice->scope, "%s", stated)
                        : usual_evaluation(choice, other ? other : "");
    return parse_complete(choice, text, steps);
}

static void choose_training(const chooser *choice, const char *evaluation, image_recipe *recipe)
{
    const char *stated = choice->options->training_transform;
    recipe->training = recipe->evaluation;
    if (failed(choice->scope) || !(stated || choice->options->augment))
        return;
    char *text = stated ? format_text(choice->scope, "%s", stated)
                        : usual_training(choice, evaluation, &recipe->evaluation);
    free(parse_complete(choice, text, &recipe->training));
}

static singa_shape shape_after(const transform *steps)
{
    extent size = transform_result(steps, (extent){0});
    return SINGA_SHAPE(steps->channels, size.height, size.width);
}

static void check_agreement(singa_scope *scope, const image_recipe *recipe, int64_t image_size)
{
    extent size = transform_result(&recipe->evaluation, (extent){0});
    picture_can_be(scope, size);
    if (image_size > 0 && !extents_equal(size, (extent){image_size, image_size}))
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "the image size is %" PRId64 ", but the transform gives %s", image_size,
                   singa_format_shape(recipe->shape).text);
    if (recipe->training.dtype != recipe->evaluation.dtype ||
        !extents_equal(size, transform_result(&recipe->training, (extent){0})))
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "the training transform gives %s %s, but the other one %s %s",
                   singa_dtype_name(recipe->training.dtype),
                   singa_format_shape(shape_after(&recipe->training)).text,
                   singa_dtype_name(recipe->evaluation.dtype),
                   singa_format_shape(recipe->shape).text);
}

void check_image_size(singa_scope *scope, int64_t image_size)
{
    if (image_size < 0 || image_size > MAX_IMAGE_SIZE)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the image size must be from 1 to %d, not %" PRId64,
                   MAX_IMAGE_SIZE, image_size);
}

char *recipe_choose(singa_scope *scope, const singa_dataset_options *options,
                    const size_summary *sizes, int64_t stored_channels, image_recipe *recipe)
{
    image_preparation saved = {.channels = stored_channels > 0 ? stored_channels : COLOURS};
    if (options->preparation)
        saved = preparation_read(scope, options->preparation);
    chooser choice = {
        .scope = scope,
        .options = options,
        .sizes = sizes,
        .are_files = stored_channels == 0,
        .are_small = sizes->longest_side <= USUAL_SIDE,
        .channels = options->channels != 0 ? options->channels : saved.channels,
        .saved = saved.transform,
    };
    char *evaluation = choose_evaluation(&choice, &recipe->evaluation);
    choose_training(&choice, evaluation, recipe);
    recipe->shape = shape_after(&recipe->evaluation);
    check_agreement(scope, recipe, options->image_size);
    char *json = preparation_write(scope, (image_preparation){choice.channels, evaluation});
    free(evaluation);
    free(saved.transform);
    return json;
}
