/* Transforms: lists of steps such as "resize:256 random-crop:224 mirror". See docs/images.md. */
#ifndef SINGA_IO_IMAGE_TRANSFORM_H
#define SINGA_IO_IMAGE_TRANSFORM_H

#include "cached.h"

enum { MAX_STEPS = 32, MAX_STEP_SIDE = 16384 };

/* Those from NORMALIZE on work on the finished planes, so they come last. */
typedef enum step_kind {
    RESIZE,
    CENTER_CROP,
    RANDOM_CROP,
    RANDOM_RESIZED_CROP,
    PAD,
    MIRROR,
    NORMALIZE,
    ERASE
} step_kind;

typedef struct transform_step {
    step_kind kind;
    extent size;
    bool keeps_aspect; /* the size is that of the shorter side */
    double fraction;   /* a probability, or the least share of the area */
    resample_filter filter;
} transform_step;

typedef struct transform {
    transform_step steps[MAX_STEPS];
    int count;
    int64_t channels;
    singa_dtype dtype;
    float means[COLOURS];
    float deviations[COLOURS];
    size_t geometry_length; /* of the text before the steps that come last */
} transform;

/* ---- language.c ---- */

transform transform_parse(singa_scope *scope, const char *text, int64_t channels);

/* The size after a step, or after all. A size of zeros stands for one that is not known. */
extent step_result(const transform_step *step, extent input);
extent transform_result(const transform *steps, extent input);

/* ---- transform.c ---- */

enum { TRANSFORM_BUFFERS = 4 };

typedef struct transform_input {
    const image_header *file; /* or NULL, and then the next two */
    const uint8_t *planes;    /* they may lie in any buffer but the first */
    singa_shape shape;
    sample_cache *cache; /* for a file; or NULL */
} transform_input;

/* Writes planes of the transform's dtype and channels. Without `random`, a random crop takes the
 * middle, a step with a probability below 1 does nothing, and no codec reduces the image. */
void transform_apply(singa_scope *scope, const transform *steps, transform_input input,
                     uint64_t *random, byte_buffer buffers[TRANSFORM_BUFFERS], void *planes);

#endif
