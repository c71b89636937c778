/* Pixels in host memory, seen through strides, so that to crop, mirror or turn them is free. */
#ifndef SINGA_IO_IMAGE_PICTURE_H
#define SINGA_IO_IMAGE_PICTURE_H

#include "array.h"

/* The limits are past any camera's, and keep a picture within 1 GiB. */
enum { MAX_IMAGE_SIDE = 65500, MAX_IMAGE_PIXELS = 1 << 28 };

enum { COLOURS = 3 };

/* Rows have room for a multiple of this many pixels, so that vectors may be written to them. */
enum { PIXEL_LANES = 8 };

/* Red is the low byte, then green and blue; the high one means nothing. Grey is read from red. */
typedef uint32_t pixel;

typedef struct extent {
    int64_t height;
    int64_t width;
} extent;

typedef struct region {
    int64_t top;
    int64_t left;
    extent size;
} region;

typedef struct picture {
    pixel *origin; /* NULL after an error */
    extent size;
    ptrdiff_t down; /* pixels from one row to the next */
    ptrdiff_t across;
} picture;

static inline bool extents_equal(extent a, extent b)
{
    return a.height == b.height && a.width == b.width;
}

/* Whether planes of this form are an image. */
bool is_image(singa_dtype dtype, singa_shape shape);

/* Fails if a picture of this size would be empty or have too many pixels. */
bool picture_can_be(singa_scope *scope, extent size);
/* Its pixels lie in the buffer, and are not set. */
picture picture_create(singa_scope *scope, extent size, byte_buffer *buffer);

/* Views. Each takes a picture without pixels too. */
picture picture_crop(picture whole, region part);
picture picture_transpose(picture from);
picture picture_mirror(picture from);
picture picture_flip(picture from);

/* A black picture of a greater size, with `from` in the middle. */
picture picture_pad(singa_scope *scope, picture from, extent size, byte_buffer *buffer);
void picture_make_grey(picture colour);

/* Planes are [channels, height, width]. */
picture picture_from_planes(singa_scope *scope, const uint8_t *planes, singa_shape shape,
                            byte_buffer *buffer);
picture picture_from_part(singa_scope *scope, const uint8_t *planes, singa_shape shape, region part,
                          byte_buffer *buffer);
void picture_to_planes(picture from, int64_t channels, uint8_t *planes);

#endif
