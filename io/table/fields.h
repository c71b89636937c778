/* The rows and cells of a delimited file, one row at a time. It knows nothing of their meaning. */
#ifndef SINGA_IO_TABLE_FIELDS_H
#define SINGA_IO_TABLE_FIELDS_H

#include "decoder.h"
#include "span.h"

enum { MAX_COLUMNS = 1 << 20 };

/* Cells are trimmed, and have lost their quotes. Each is followed by a word that may be read. */
typedef struct csv_row {
    text_span *cells;
    int64_t count;
    int64_t reach; /* the cells up to the last that is not empty */
    int64_t line;  /* where the row starts, from 1 */
    bool follows_blank;
} csv_row;

typedef struct csv_reader {
    text_decoder *decoder;
    char delimiter;
    byte_buffer text;
    size_t position;
    size_t length;
    bool has_ended;
    int64_t line;
    byte_buffer cells;
} csv_reader;

/* A space as the delimiter stands for any run of spaces. A first line such as "sep=;" overrides
 * the delimiter. The reader must be closed after an error too. */
csv_reader csv_open(singa_scope *scope, const char *path, char delimiter);
void csv_close(csv_reader *reader);

/* Gives the next row that is not blank, which lasts until the next call. Returns false at the end
 * or after an error, which names the line. */
bool csv_next(singa_scope *scope, csv_reader *reader, csv_row *row);

/* A row that lasts until its `cells` are freed. It has none after an error. */
csv_row csv_row_copy(singa_scope *scope, const csv_row *row);
int64_t csv_row_filled(const csv_row *row);

#endif
