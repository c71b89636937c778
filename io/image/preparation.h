/* How an image becomes a model's input: the JSON that is saved with a model, and the defaults. */
#ifndef SINGA_IO_IMAGE_PREPARATION_H
#define SINGA_IO_IMAGE_PREPARATION_H

#include "transform.h"

/* The side at which ImageNet's models see photographs. An image within it is a small one. */
enum { USUAL_SIDE = 224 };

typedef struct image_preparation {
    int64_t channels;
    char *transform; /* for free() */
} image_preparation;

/* Whether the JSON, which may be NULL or anything else, says that it is for images. */
bool preparation_is_for_images(singa_scope *scope, const char *json);
/* Checks all of it, since it comes from a file. The transform gives all images one size. */
image_preparation preparation_read(singa_scope *scope, const char *json);

/* The caller frees these. */
char *preparation_write(singa_scope *scope, image_preparation preparation);
/* The steps that bring any image to this size. A photograph loses a border on the way. */
char *usual_fitting(singa_scope *scope, extent size, bool is_photograph);

#endif
