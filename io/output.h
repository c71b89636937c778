/* What our own writers can do to a singa_output besides. */
#ifndef SINGA_IO_OUTPUT_H
#define SINGA_IO_OUTPUT_H

#include <singa/io.h>

/* Replaces bytes that have been written, such as a checksum that precedes its data. */
void output_overwrite(singa_scope *scope, singa_output *output, uint64_t offset, const void *data,
                      size_t bytes);

/* For a large file: now and then has the disk start on what has been written, so that the end has
 * less to wait for. */
void output_start_sync(singa_output *output);

#endif
