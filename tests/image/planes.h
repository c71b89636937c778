/* Images for the tests to start from, and to compare. */
#ifndef SINGA_TESTS_IMAGE_PLANES_H
#define SINGA_TESTS_IMAGE_PLANES_H

#include "../io/files.h"
#include "../support/tap.h"

#include <singa/data.h>
#include <singa/image.h>

/* On the cpu backend, so that a tensor's memory can be read in place. */
extern singa_scope *scope;

typedef struct planes {
    singa_tensor *tensor;
    uint8_t *data; /* NULL after an error */
    int64_t channels;
    int64_t height;
    int64_t width;
} planes;

planes planes_of(singa_tensor *image);
planes blank(int64_t channels, int64_t height, int64_t width);
planes noise(int64_t channels, int64_t height, int64_t width);
/* Slow waves, which JPEG keeps well, and which differ in each channel and direction. */
planes waves(int64_t channels, int64_t height, int64_t width);
planes transformed(planes image, const char *steps, uint64_t seed);

uint8_t *at(planes image, int64_t channel, int64_t y, int64_t x);
/* The greatest between two pixels, or more than any if the shapes differ. */
int difference(planes a, planes b);

/* One sample of a batch of images. */
planes sample_of(singa_batch batch, int64_t index);

#endif
