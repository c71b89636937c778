/* What a path holds, as inspect and convert need to know. */
#ifndef SINGA_CLI_CONTENT_H
#define SINGA_CLI_CONTENT_H

#include "nonzeros.h"

/* Bits, so that a table can name several. */
typedef enum content {
    HOLDS_TENSORS = 1 << 0,
    HOLDS_MODEL = 1 << 1, /* tensors too: a model or a checkpoint that we wrote */
    HOLDS_ONNX_MODEL = 1 << 2,
    HOLDS_ONNX_TENSOR = 1 << 3,
    HOLDS_IMAGE = 1 << 4,
    HOLDS_RECORDS = 1 << 5,
    HOLDS_IMAGE_RECORDS = 1 << 6,
    HOLDS_PAIRS = 1 << 7, /* tensors too: an .npz of samples and targets */
    HOLDS_DATA = 1 << 8,  /* any other data set */
    HOLDS_SPARSE = 1 << 9
} content;

/* A damaged file goes by its name, so that the reader that it was meant for gives the error. */
content content_of(const char *path);
/* Whether it can be read as records too, as a snapshot can. A pipe cannot be probed, so it may. */
bool may_hold_records(const char *path);
/* "an image" and so on. */
const char *content_name(content kind);

/* Whether the command line says how to read a data set. */
bool has_reading_options(const invocation *call);

#endif
