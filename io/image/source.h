/* Serving the images of a data set, whatever its format. */
#ifndef SINGA_IO_IMAGE_SOURCE_H
#define SINGA_IO_IMAGE_SOURCE_H

#include "dataset.h"

/* Once a format has opened: wraps the sources in ones that decode and transform, where that is
 * needed, and settles the samples' form and the preparation. */
void dataset_serve_images(singa_scope *scope, singa_dataset *dataset, const char *path);

#endif
