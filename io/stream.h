/* Where bytes come from: a source is a file or memory, and a stream reads through it in order. */
#ifndef SINGA_IO_STREAM_H
#define SINGA_IO_STREAM_H

#include "array.h"

/* Deflate's best is a match of 258 bytes coded in two bits. */
enum { DEFLATE_GREATEST_RATIO = 1032 };

typedef struct byte_source {
    int descriptor; /* -1 for memory */
    const uint8_t *memory;
    uint64_t size;
} byte_source;

byte_source source_from_file(singa_scope *scope, const char *path);
byte_source source_from_memory(const void *data, size_t bytes);
void source_close(byte_source *source);

/* Returns how many bytes it got: none of anything but a readable regular file. */
size_t read_file_head(const char *path, void *data, size_t bytes);

typedef struct byte_stream byte_stream;
struct byte_stream {
    /* Returns 0 only at the end, which is where checksums are checked, or after an error. */
    size_t (*pull)(singa_scope *scope, byte_stream *stream, void *data, size_t bytes);
    void (*release)(void *state);
    void *state;
    const byte_source *source;
    uint64_t start;
    uint64_t position;
    uint64_t size; /* what it holds; for gzip, the most that it could */
    bool size_is_bound;
};

byte_stream stream_from_range(const byte_source *source, uint64_t start, uint64_t size);
byte_stream stream_from_gzip(singa_scope *scope, const byte_source *source);
/* Takes over the array, which may be without data. */
byte_stream stream_of_array(host_array array);
void stream_close(byte_stream *stream);

/* Reads up to `bytes`, and fewer only at the end or after an error. */
size_t stream_read_some(singa_scope *scope, byte_stream *stream, void *data, size_t bytes);
/* Reads exactly `bytes`, or fails and says that the file ends in `what`. */
bool stream_read(singa_scope *scope, byte_stream *stream, void *data, size_t bytes,
                 const char *what);
/* Passes over up to `bytes`, and returns how many there were. */
uint64_t stream_skip(singa_scope *scope, byte_stream *stream, uint64_t bytes);
/* Whether `bytes` more can be there; fails if not. Ask before allocating for them. */
bool stream_can_hold(singa_scope *scope, const byte_stream *stream, uint64_t bytes,
                     const char *what);

#endif
