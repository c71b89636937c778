/* A writer encodes records into a batch, and a sink takes the batches to their place. */
#ifndef SINGA_IO_WRITER_H
#define SINGA_IO_WRITER_H

#include "array.h"

#include <singa/records.h>

/* Each names the file in its errors. */
typedef struct writer_sink {
    size_t batch_bytes; /* at which it is due */
    void (*drain)(singa_scope *scope, singa_writer *writer);
    /* Makes the records last or, if the scope has an error, takes them back; frees the state. */
    void (*end)(singa_scope *scope, singa_writer *writer);
} writer_sink;

struct singa_writer {
    char *name;
    singa_record_format format;
    const writer_sink *sink;
    void *state; /* the sink's */
    singa_channel channel;
    byte_buffer batch; /* whole records; for LMDB, as a record file has them */
    size_t batch_bytes;
    bool has_lines;
    bool is_broken; /* a batch was lost, whatever became of the scope's error */
};

void writer_add(singa_scope *scope, singa_writer *writer, const void *data, size_t bytes);
void record_file_encode(singa_scope *scope, singa_writer *writer, singa_record record);
void lines_encode(singa_scope *scope, singa_writer *writer, singa_record record);

/* These set the sink and its state, which are ended after an error too. */
void append_begin(singa_scope *scope, singa_writer *writer);
void lmdb_begin(singa_scope *scope, singa_writer *writer, bool append);

#endif
