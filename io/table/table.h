/* The table in a CSV file: where it starts, what its columns are called, and its rows without the
 * titles, comments and totals around them. */
#ifndef SINGA_IO_TABLE_TABLE_H
#define SINGA_IO_TABLE_TABLE_H

#include "dictionary.h"
#include "fields.h"

/* What helps to tell a header from data. */
typedef struct header_hints {
    dictionary names;    /* folded, that a header is likely to have */
    bool are_trained;    /* the names are those of an earlier header, without its comment mark */
    bool is_unlikely;    /* without numbers to go by, the first row is data */
    bool is_only_matrix; /* a first row that counts up is data, unless it looks like pandas' */
} header_hints;

typedef struct table_layout {
    const char *path;
    char delimiter;
    int64_t width;      /* without empty columns at the end */
    int64_t cells;      /* in a row, with those */
    int64_t first_line; /* rows before it are no data */
    int64_t title_line; /* the first of the rows above the table, or 0 */
    csv_row header;     /* it has no cells if there is none */
    dictionary names;   /* one for each column, made up where the header has none or repeats one */
    bool *is_numeric;   /* by the first rows */
    bool is_regular;    /* the first rows could not be prose */
} table_layout;

/* `path` must outlive the layout, which must be freed after an error too. */
table_layout layout_find(singa_scope *scope, const char *path, const header_hints *hints);
void layout_free(table_layout *layout);

/* More rows than this at the end are no footer. */
enum { FOOTER_ROWS = 32 };

typedef struct table_reader {
    const table_layout *layout;
    csv_reader file;
    bool has_total_within; /* so "total" is a value like any other */
    /* Rows that are a footer if the file ends with them, and the row that showed otherwise. */
    csv_row held[FOOTER_ROWS + 1];
    int held_count;
    int given_count;
} table_reader;

/* The reader must be closed after an error too. */
table_reader table_open(singa_scope *scope, const table_layout *layout);
void table_close(table_reader *reader);

/* Gives a row with a cell for each column. Returns false at the end or after an error. */
bool table_next(singa_scope *scope, table_reader *reader, csv_row *row);
/* At the end: warns of the title and the footer that were passed over. */
void table_report(const table_reader *reader);

/* Fails with the line, the column and its name before the message. */
void table_fail(singa_scope *scope, const table_layout *layout, int64_t line, int64_t column,
                const char *format, ...) SINGA_PRINTF(5);

#endif
