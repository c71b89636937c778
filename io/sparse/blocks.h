/* A text file as blocks of whole lines. A line ends in LF, CR LF or CR. */
#ifndef SINGA_IO_SPARSE_BLOCKS_H
#define SINGA_IO_SPARSE_BLOCKS_H

#include "stream.h"
#include "table/decoder.h"
#include "table/span.h"

enum {
    /* With its entries a block stays in the cache. No line may be longer. */
    BLOCK_BYTES = 256 * CHUNK_UNIT,
    BLOCK_MOST_BYTES = BLOCK_BYTES + DECODED_CHUNK_BYTES,
    BLOCK_ROOM = BLOCK_MOST_BYTES + 16 /* line feeds follow the text, for parsers that look ahead */
};

typedef struct text_block {
    char *text; /* the caller's, of BLOCK_ROOM */
    size_t length;
    uint64_t position; /* in the file's text */
} text_block;

typedef struct block_reader {
    byte_source source;
    byte_stream stream;
    text_decoder *decoder; /* for gzip, UTF-16 and UTF-32, which can only be read from the start */
    uint64_t start;
    uint64_t position;
    char *rest; /* read, and not yet given */
    size_t rest_length;
} block_reader;

/* The reader must not move, and must be closed after an error too. */
void blocks_open(singa_scope *scope, block_reader *reader, const char *path);
void blocks_close(block_reader *reader);

/* Before the first block: leaves out the text before `start`, where a line begins. Without a
 * decoder, it also keeps to one of `parts` runs of lines. */
void blocks_narrow(singa_scope *scope, block_reader *reader, uint64_t start, int part, int parts);

/* False at the end. A block may come with an error, which then lies at `reader->position`. */
bool blocks_next(singa_scope *scope, block_reader *reader, text_block *block);

static inline bool is_line_end(char character)
{
    return character == '\n' || character == '\r';
}

/* The line that starts at `*at` in a block, without its end. Moves `*at` past that. */
text_span next_line(const char **at);

/* The number of the line at that position. It reads the file again: only errors need it. */
int64_t line_at(const char *path, uint64_t position);

#endif
