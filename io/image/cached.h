/* Pixels of image files, kept as planes in a data set's cache. */
#ifndef SINGA_IO_IMAGE_CACHED_H
#define SINGA_IO_IMAGE_CACHED_H

#include "cache/cache.h"
#include "codec.h"
#include "resample.h"

/* All that the pixels depend on, but for the file. It has no padding, so that it can be hashed. */
typedef struct rendering {
    span rows; /* of an image that is not resized, only the counts */
    span columns;
    int64_t filter;
    int64_t reduction;
    int64_t channels;
} rendering;

typedef struct cached_image {
    sample_cache *cache; /* NULL if these pixels are not worth keeping */
    singa_cache_name name;
    singa_shape shape;
} cached_image;

/* `cache` may be NULL. */
cached_image cached_image_of(sample_cache *cache, const image_header *file, rendering how);

/* A part of the pixels, in the buffer; or a picture without any. */
picture cached_image_read(singa_scope *scope, const cached_image *image, region part,
                          byte_buffer *buffer);
/* Whether to make all the pixels, for the next. */
bool cached_image_is_wanted(const cached_image *image);
void cached_image_offer(const cached_image *image, picture whole);

#endif
