/* Choosing the transforms of a data set, from its options and from what its images are like. */
#ifndef SINGA_IO_IMAGE_RECIPE_H
#define SINGA_IO_IMAGE_RECIPE_H

#include "survey.h"
#include "transform.h"

/* The two give any image the same shape and dtype. */
typedef struct image_recipe {
    transform evaluation;
    transform training;
    singa_shape shape;
} image_recipe;

void check_image_size(singa_scope *scope, int64_t image_size);

/* `stored_channels` is 0 for files. Returns the preparation, which the caller frees. */
char *recipe_choose(singa_scope *scope, const singa_dataset_options *options,
                    const size_summary *sizes, int64_t stored_channels, image_recipe *recipe);

#endif
