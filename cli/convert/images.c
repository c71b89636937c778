/* Converting single images. */
#include "convert.h"

#include <singa/extend.h>
#include <singa/image.h>

#include <stdlib.h>
#include <string.h>

enum { COLOURS = 3 };

singa_tensor *load_image(const conversion *job)
{
    singa_dataset_options options = read_dataset_options(job->call);
    singa_tensor *image = singa_load_image(job->scope, job->input, options.channels);
    if (options.transform)
        image = singa_image_transform(job->scope, image, options.transform, 0);
    else if (options.image_size > 0)
        image = singa_image_prepare(
            job->scope, job->input,
            SINGA_SHAPE(singa_tensor_size(image, 0), options.image_size, options.image_size), NULL);
    warn_of_loss(job, "only upright 8-bit pixels are kept, without transparency or metadata");
    return image;
}

/* Pillow and OpenCV give [height, width], or the channels last. */
static singa_tensor *with_channels_first(singa_scope *scope, singa_tensor *tensor)
{
    singa_shape shape = singa_tensor_shape(tensor);
    int64_t channels = shape.rank == 3 ? shape.sizes[2] : 1;
    bool is_first = shape.rank == 3 && (shape.sizes[0] == 1 || shape.sizes[0] == COLOURS);
    if (singa_tensor_dtype(tensor) != SINGA_UINT8 || shape.rank < 2 || shape.rank > 3 || is_first ||
        (channels != 1 && channels != COLOURS))
        return tensor;
    int64_t count = singa_tensor_count(tensor);
    uint8_t *pixels = must(calloc(count + 1, 2));
    uint8_t *planes = pixels + count;
    singa_read(scope, tensor, pixels, count);
    for (int64_t index = 0; index < count; index++)
        planes[index % channels * (count / channels) + index / channels] = pixels[index];
    tensor = singa_tensor_from(scope, SINGA_UINT8,
                               SINGA_SHAPE(channels, shape.sizes[0], shape.sizes[1]), planes);
    free(pixels);
    return tensor;
}

void convert_to_image(const conversion *job)
{
    singa_save_image(job->scope, job->output,
                     with_channels_first(job->scope, load_one_tensor(job)));
    if (strcmp(job->format, "jpeg") == 0)
        warn_of_loss(job, "JPEG changes the pixels a little; PNG would not");
}
