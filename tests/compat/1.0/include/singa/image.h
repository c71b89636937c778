/* JPEG and PNG images, and their transforms.
 *
 * An image is a uint8 tensor [channels, height, width], with 1 channel (grey) or 3 (RGB). All the
 * work is done on the host, so any backend serves, "none" too. docs/images.md has the details. */
#ifndef SINGA_IMAGE_H
#define SINGA_IMAGE_H

#include <singa/core.h>
#include <singa/data.h>

SINGA_BEGIN_DECLARATIONS

/* By a file's first 32 bytes: "JPEG" or "PNG", which can be decoded; the name of another kind of
 * image, such as "GIF" or "WebP", which cannot; or NULL. */
SINGA_API const char *singa_image_format(const void *data, size_t bytes);

/* The image of a file, turned upright. `channels` is 1, 3, or 0 for 1 if the file is grey. */
SINGA_API singa_tensor *singa_load_image(singa_scope *scope, const char *path, int64_t channels);
SINGA_API singa_tensor *singa_image_decode(singa_scope *scope, const void *data, size_t bytes,
                                           int64_t channels);

/* A file as one sample for a model, as a data set of that one image would serve it for scoring.
 * Pass the model's `preparation` in the options; `image_size`, `channels` and `transform` each
 * override their part of it. With neither a preparation nor a transform, the image is fitted to
 * `shape`: [channels, height, width], or a scalar if unknown. `options` may be NULL. */
SINGA_API singa_tensor *singa_image_prepare(singa_scope *scope, const char *path, singa_shape shape,
                                            const singa_dataset_options *options);

/* Applies steps such as "resize:256 random-crop:224 mirror", whose choices depend on the seed
 * alone. The result is float32 if they normalise. */
SINGA_API singa_tensor *singa_image_transform(singa_scope *scope, singa_tensor *image,
                                              const char *steps, uint64_t seed);

/* A file's bytes, as a uint8 vector: JPEG of a quality from 1 to 100, or PNG for quality 0. */
SINGA_API singa_tensor *singa_image_encode(singa_scope *scope, singa_tensor *image, int quality);
/* Writes PNG, or JPEG of quality 95, as the path's extension says: whole or not at all. */
SINGA_API singa_status singa_save_image(singa_scope *scope, const char *path, singa_tensor *image);

SINGA_END_DECLARATIONS

#endif
