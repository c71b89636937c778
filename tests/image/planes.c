/* Images for the tests to start from, and to compare. */
#include "planes.h"

#include <singa/ops.h>

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

singa_scope *scope;

planes planes_of(singa_tensor *image)
{
    if (!image)
        return (planes){0};
    singa_shape shape = singa_tensor_shape(image);
    return (planes){image, singa_tensor_data(scope, image), shape.sizes[0], shape.sizes[1],
                    shape.sizes[2]};
}

planes blank(int64_t channels, int64_t height, int64_t width)
{
    return planes_of(singa_zeros(scope, SINGA_UINT8, SINGA_SHAPE(channels, height, width)));
}

planes noise(int64_t channels, int64_t height, int64_t width)
{
    planes image = blank(channels, height, width);
    for (int64_t index = 0; image.data && index < channels * height * width; index++)
        image.data[index] = tap_random();
    return image;
}

planes waves(int64_t channels, int64_t height, int64_t width)
{
    planes image = blank(channels, height, width);
    for (int64_t channel = 0; channel < image.channels; channel++) {
        double phase = tap_random_real(0, 2 * M_PI);
        for (int64_t y = 0; y < height; y++)
            for (int64_t x = 0; x < width; x++)
                *at(image, channel, y, x) = 128 + 100 * sin(phase + x / 23.0 + y / 37.0);
    }
    return image;
}

planes transformed(planes image, const char *steps, uint64_t seed)
{
    return planes_of(singa_image_transform(scope, image.tensor, steps, seed));
}

uint8_t *at(planes image, int64_t channel, int64_t y, int64_t x)
{
    return image.data + (channel * image.height + y) * image.width + x;
}

int difference(planes a, planes b)
{
    if (!a.data || !b.data || a.channels != b.channels || a.height != b.height ||
        a.width != b.width)
        return UINT8_MAX + 1;
    int greatest = 0;
    for (int64_t index = 0; index < a.channels * a.height * a.width; index++)
        greatest = MAX(greatest, abs(a.data[index] - b.data[index]));
    return greatest;
}

planes sample_of(singa_batch batch, int64_t index)
{
    if (!batch.samples)
        return (planes){0};
    singa_shape shape = singa_tensor_shape(batch.samples);
    const uint8_t *samples = singa_tensor_data(scope, batch.samples);
    return planes_of(singa_tensor_from(
        scope, SINGA_UINT8, SINGA_SHAPE(shape.sizes[1], shape.sizes[2], shape.sizes[3]),
        samples + index * shape.sizes[1] * shape.sizes[2] * shape.sizes[3]));
}
