/* The .npy format, for .npz, whose members are such files. */
#ifndef SINGA_IO_NPY_H
#define SINGA_IO_NPY_H

#include "archive.h"
#include "zip_writer.h"

/* Reads a header from the start of the stream and adds its member. NULL after an error. */
archive_member *npy_scan(singa_scope *scope, singa_archive *archive, byte_stream *stream,
                         const char *name);

enum { NPY_HEADER_BYTES = 512 }; /* room for SINGA_MAX_RANK sizes of any length */

/* Version 1.0. Returns the length. */
size_t npy_write_header(char header[NPY_HEADER_BYTES], const host_array *array);
/* The tensor in a dtype that NumPy has. */
host_array npy_array(singa_scope *scope, singa_tensor *tensor);
/* Starts an array of an .npz. Its data is not used, and is to be written to the zip next. */
void npz_add(singa_scope *scope, zip_writer *zip, const char *name, const host_array *array);

#endif
