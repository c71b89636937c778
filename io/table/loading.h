/* What reading, learning and reporting share while a table is loaded. */
#ifndef SINGA_IO_TABLE_LOADING_H
#define SINGA_IO_TABLE_LOADING_H

#include "load.h"

/* Up to the first, whole numbers are classes whatever they are. Past the second, we say so. */
enum { FEW_CLASSES = 5, MANY_CLASSES = 20 };

#define CLASSES_OR_NUMBERS "`label_kind` (--label-kind classes or numbers)"

/* A stored column while it is read. */
typedef struct column_load {
    int64_t source;
    bool is_numeric;
    /* Sums are taken about the first value, so that a large mean cancels nothing. */
    double origin;
    double sum;
    double squares;
    int64_t count;
    table_column *column;
    int64_t first_missing_line;
    int64_t unseen;
    int64_t first_unseen_line;
    char *first_unseen;
} column_load;

typedef struct table_loader {
    table_schema *schema;
    const table_layout *layout;
    const singa_dataset *dataset;
    column_load *loads;
    int64_t width;
    singa_missing_policy policy;
    bool drops_row;
    const column_load *strange_label; /* of this row: an error, unless the row is dropped */
    int64_t kept;
    int64_t dropped;
} table_loader;

/* After the last row: puts what was learnt in the schema, and fails if no model could use it. */
void load_settle(singa_scope *scope, const table_loader *loader);
void load_report(singa_scope *scope, const table_loader *loader);

#endif
