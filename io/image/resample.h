/* Antialiased resampling, with the arithmetic of Pillow: rows first, then columns, each rounded. */
#ifndef SINGA_IO_IMAGE_RESAMPLE_H
#define SINGA_IO_IMAGE_RESAMPLE_H

#include "picture.h"

typedef enum resample_filter { BILINEAR, BICUBIC } resample_filter;

/* Along one axis, `length` pixels from `start` are resized, and `count` from `offset` are kept. */
typedef struct span {
    int64_t start;
    int64_t length;
    int64_t resized;
    int64_t offset;
    int64_t count;
} span;

/* Each of `count` results is a weighted sum of `width` neighbours. */
typedef struct taps {
    int64_t first; /* the source pixels that are used */
    int64_t length;
    int64_t count;
    int64_t width;
    int32_t *starts;  /* [count], from `first` */
    int32_t *weights; /* [count, width] */
    void *strip;      /* room for the work */
} taps;

/* For a source whose pixels each stand for `reduction` of the span's. They lie in the buffer. */
taps taps_create(singa_scope *scope, span axis, int reduction, resample_filter filter,
                 byte_buffer *buffer);

/* `from` is just the pixels that the taps use. The result goes to `to`, where `from` may lie. */
picture resample(singa_scope *scope, picture from, const taps *down, const taps *across,
                 byte_buffer *to, byte_buffer *spare);

#endif
