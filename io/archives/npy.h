/* The .npy format, for .npz, whose members are such files. */
#ifndef SINGA_IO_NPY_H
#define SINGA_IO_NPY_H

#include "archive.h"

/* Reads a header from the start of the stream and adds its member. NULL after an error. */
archive_member *npy_scan(singa_scope *scope, singa_archive *archive, byte_stream *stream,
                         const char *name);

/* The bytes of a whole file. */
host_array npy_encode(singa_scope *scope, singa_tensor *tensor);

#endif
