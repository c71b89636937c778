/* The public functions on single images. */
#include "preparation.h"
#include "recipe.h"

#include <singa/image.h>
#include <singa/io.h>

#include <stdlib.h>
#include <string.h>

enum { PNG_QUALITY = 0, SAVED_QUALITY = 95, BEST_QUALITY = 100 };

static singa_tensor *apply(singa_scope *scope, const char *text, int64_t channels,
                           transform_input input, uint64_t *random)
{
    transform steps = transform_parse(scope, text, channels);
    extent size =
        input.file ? input.file->size : (extent){input.shape.sizes[1], input.shape.sizes[2]};
    size = transform_result(&steps, size);
    if (!picture_can_be(scope, size))
        return NULL;
    host_array result =
        array_create(scope, steps.dtype, SINGA_SHAPE(channels, size.height, size.width));
    byte_buffer buffers[TRANSFORM_BUFFERS] = {{0}};
    transform_apply(scope, &steps, input, random, buffers, result.data);
    for (size_t index = 0; index < COUNT_OF(buffers); index++)
        free(buffers[index].data);
    singa_tensor *tensor = singa_tensor_from(scope, result.dtype, result.shape, result.data);
    free(result.data);
    return tensor;
}

/* ---- Reading ---- */

singa_tensor *singa_image_decode(singa_scope *scope, const void *data, size_t bytes,
                                 int64_t channels)
{
    if (!given(scope, data, "the image's data"))
        return NULL;
    image_header header = image_inspect(scope, data, bytes);
    if (channels == 0)
        channels = header.is_grey ? 1 : COLOURS;
    return apply(scope, "", channels, (transform_input){.file = &header}, NULL);
}

singa_tensor *singa_load_image(singa_scope *scope, const char *path, int64_t channels)
{
    if (!given(scope, path, "the image's path"))
        return NULL;
    byte_buffer file = {0};
    size_t bytes = image_read_file(scope, path, &file);
    singa_tensor *image = singa_image_decode(scope, file.data, bytes, channels);
    free(file.data);
    singa_fail_context(scope, "%s", path);
    return image;
}

static image_preparation fit_to(singa_scope *scope, singa_shape shape, extent own)
{
    if (!is_image(SINGA_UINT8, shape)) {
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "it cannot be fitted to the shape %s, which is not [1 or 3, height, width]",
                   singa_format_shape(shape).text);
        return (image_preparation){0};
    }
    extent size = {shape.sizes[1], shape.sizes[2]};
    bool is_photograph = size.height >= USUAL_SIDE && !extents_equal(size, own);
    return (image_preparation){shape.sizes[0], usual_fitting(scope, size, is_photograph)};
}

static image_preparation choose_for(singa_scope *scope, const singa_dataset_options *options,
                                    extent own)
{
    check_image_size(scope, options->image_size);
    if (failed(scope))
        return (image_preparation){0};
    size_summary sizes = {0};
    summary_add(&sizes, own);
    image_recipe recipe;
    char *json = recipe_choose(scope, options, &sizes, 0, &recipe);
    image_preparation chosen = preparation_read(scope, json);
    free(json);
    return chosen;
}

singa_tensor *singa_image_prepare(singa_scope *scope, const char *path, singa_shape shape,
                                  const singa_dataset_options *options)
{
    singa_dataset_options reading = SINGA_DATASET_DEFAULTS;
    singa_merge_options(scope, &reading, options);
    if (!given(scope, path, "the image's path"))
        return NULL;
    byte_buffer file = {0};
    size_t bytes = image_read_file(scope, path, &file);
    image_header header = image_inspect(scope, file.data, bytes);
    image_preparation chosen = shape.rank == 0 || reading.preparation || reading.transform
                                   ? choose_for(scope, &reading, header.size)
                                   : fit_to(scope, shape, header.size);
    singa_tensor *sample =
        apply(scope, chosen.transform, chosen.channels, (transform_input){.file = &header}, NULL);
    free(chosen.transform);
    free(file.data);
    singa_fail_context(scope, "%s", path);
    return sample;
}

/* ---- From tensors ---- */

static host_array read_planes(singa_scope *scope, singa_tensor *image)
{
    if (given(scope, image, "the image") &&
        !is_image(singa_tensor_dtype(image), singa_tensor_shape(image)))
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "an image is uint8 [1 or 3, height, width] with sides from 1 to %d, not %s %s",
                   MAX_IMAGE_SIDE, singa_dtype_name(singa_tensor_dtype(image)),
                   singa_format_shape(singa_tensor_shape(image)).text);
    return array_from_tensor(scope, image);
}

singa_tensor *singa_image_transform(singa_scope *scope, singa_tensor *image, const char *steps,
                                    uint64_t seed)
{
    host_array planes = read_planes(scope, image);
    transform_input input = {.planes = planes.data, .shape = planes.shape};
    singa_tensor *result = apply(scope, steps, planes.shape.sizes[0], input, &seed);
    free(planes.data);
    return result;
}

static size_t encode(singa_scope *scope, singa_tensor *image, int quality, byte_buffer *file)
{
    if (quality < PNG_QUALITY || quality > BEST_QUALITY)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "the quality must be from 1 to %d for JPEG, or 0 for PNG, not %d", BEST_QUALITY,
                   quality);
    host_array planes = read_planes(scope, image);
    byte_buffer memory = {0};
    picture pixels = picture_from_planes(scope, planes.data, planes.shape, &memory);
    const image_codec *codec = quality == PNG_QUALITY ? &png_codec : &jpeg_codec;
    size_t bytes =
        pixels.origin ? codec->encode(scope, pixels, planes.shape.sizes[0] == 1, quality, file) : 0;
    free(memory.data);
    free(planes.data);
    return bytes;
}

singa_tensor *singa_image_encode(singa_scope *scope, singa_tensor *image, int quality)
{
    byte_buffer file = {0};
    int64_t bytes = (int64_t)encode(scope, image, quality, &file);
    singa_tensor *tensor = singa_tensor_from(scope, SINGA_UINT8, SINGA_SHAPE(bytes), file.data);
    free(file.data);
    return tensor;
}

singa_status singa_save_image(singa_scope *scope, const char *path, singa_tensor *image)
{
    if (!given(scope, path, "the image's path"))
        return singa_scope_status(scope);
    const char *dot = strrchr(path, '.');
    const char *extension = dot ? dot + 1 : "";
    bool is_png = strcasecmp(extension, "png") == 0;
    if (!is_png && strcasecmp(extension, "jpg") != 0 && strcasecmp(extension, "jpeg") != 0)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "an image's name must end in .png, .jpg or .jpeg");
    byte_buffer file = {0};
    size_t bytes = encode(scope, image, is_png ? PNG_QUALITY : SAVED_QUALITY, &file);
    singa_fail_context(scope, "%s", path);
    singa_output *output = singa_output_begin(scope, path);
    singa_output_write(scope, output, file.data, bytes);
    free(file.data);
    return singa_output_end(scope, output);
}
