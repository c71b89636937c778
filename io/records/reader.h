/* What a format of records provides to the reader, and what it is given. */
#ifndef SINGA_IO_READER_H
#define SINGA_IO_READER_H

#include "stream.h"

#include <singa/records.h>

/* Of a key, a value or a line: twice the largest message that Protocol Buffers can hold. */
#define MAX_RECORD_BYTES (UINT64_C(1) << 32)

#define CR_ALONE "lines must end with LF or CRLF, not with CR alone"

typedef struct reader_format {
    singa_record_format id;
    const char *unit; /* what errors call a record */
    void (*open)(singa_scope *scope, singa_reader *reader);
    /* Moves `position` past a record and sets `record`, whose bytes may go unread unless they are
     * wanted. At the end, or after an error, it returns false and leaves the position. */
    bool (*next)(singa_scope *scope, singa_reader *reader, bool wanted);
    void (*release)(void *state);
} reader_format;

extern const reader_format record_file_reader, lines_reader, lmdb_reader;

struct singa_reader {
    char *name;
    const reader_format *format;
    void *state; /* the format's */

    byte_source source; /* unless it is a stream */
    bool owns_source;
    bool is_stream;
    singa_channel channel;
    byte_buffer window; /* `window_bytes` of the input, from `window_start` */
    uint64_t window_start;
    size_t window_bytes;

    uint64_t position; /* for the format; the first record's is 0 */
    int64_t index;     /* of the next record */
    int64_t count;     /* -1 until it is known */
    byte_buffer bookmarks;
    int64_t bookmark_count;

    singa_record record;
    uint64_t value_start; /* in the file */
};

/* A reader of a record file on a source that outlives it. Its errors do not name the file. */
singa_reader *reader_of_source(singa_scope *scope, const byte_source *source);

/* The input from `offset` on: at least `bytes` of it, unless it ends first, and `available` in all.
 * Valid until the next call. A stream keeps nothing before `offset`. NULL after an error. */
const uint8_t *reader_view(singa_scope *scope, singa_reader *reader, uint64_t offset, size_t bytes,
                           size_t *available);

/* Whether the path is a record file, or a folder or a file of LMDB. */
bool is_record_store(const char *path);

#endif
