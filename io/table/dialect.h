/* A file's first rows, split at the delimiter that makes the most sense of them. */
#ifndef SINGA_IO_TABLE_DIALECT_H
#define SINGA_IO_TABLE_DIALECT_H

#include "fields.h"

enum { OPENING_ROWS = 128 };

typedef struct opening {
    char delimiter;
    int64_t cells; /* in most rows */
    int count;
    csv_row rows[OPENING_ROWS];
} opening;

/* Fails if there is no row. Damage after the first row is left for a later reading to report. */
void opening_read(singa_scope *scope, const char *path, opening *best);
void opening_free(opening *start);

#endif
