/* Image files: what their headers say, and any part of their pixels. */
#ifndef SINGA_IO_IMAGE_CODEC_H
#define SINGA_IO_IMAGE_CODEC_H

#include "picture.h"

/* How stored pixels are turned upright, in this order. */
typedef struct orientation {
    bool transposed;
    bool mirrored; /* left to right */
    bool flipped;  /* top to bottom */
} orientation;

typedef struct image_codec image_codec;

typedef struct image_header {
    const image_codec *codec;
    const uint8_t *data;
    size_t bytes;
    extent stored;
    extent size; /* upright */
    orientation turn;
    bool is_grey;
    bool has_end;       /* without its last marker, only decoding tells whether a file is whole */
    double least_bytes; /* that a file of this many pixels can have */
} image_header;

struct image_codec {
    /* Fills in the header from its data, but for the upright size. */
    void (*inspect)(singa_scope *scope, image_header *header);
    /* A part of the stored pixels, after their reduction. It checks the whole file. */
    picture (*decode)(singa_scope *scope, const image_header *header, region part, int reduction,
                      byte_buffer *buffer);
    /* Returns the file's size. `from` is no view, and its pixels are spoilt. */
    size_t (*encode)(singa_scope *scope, picture from, bool is_grey, int quality,
                     byte_buffer *file);
    int greatest_reduction; /* it can divide both sides by any power of two up to this */
};

extern const image_codec jpeg_codec, png_codec;

/* Reads a whole file into the buffer, and returns its size. Errors do not name it. */
size_t image_read_file(singa_scope *scope, const char *path, byte_buffer *buffer);

/* Checks a file's structure and its size, and allocates nothing. `data` must outlive the header. */
image_header image_inspect(singa_scope *scope, const uint8_t *data, size_t bytes);

/* A reduced pixel stands for a square of stored ones, and the squares start at the stored origin.
 * So where the image is turned over, the first one hangs over its upright edge by this much. */
extent image_overhang(const image_header *header, int reduction);
/* A part of the upright image, counted in reduced pixels. */
picture image_decode(singa_scope *scope, const image_header *header, region part, int reduction,
                     byte_buffer *buffer);

/* ---- For the codecs ---- */

/* From the TIFF structure of EXIF data. Whatever is malformed counts as upright. */
orientation exif_orientation(const uint8_t *data, size_t bytes);

#endif
