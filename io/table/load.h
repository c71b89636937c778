/* Reads a table's rows into a store, and learns its scaling, categories and classes on the way. */
#ifndef SINGA_IO_TABLE_LOAD_H
#define SINGA_IO_TABLE_LOAD_H

#include "dataset.h"
#include "rows.h"
#include "schema.h"

/* Whether a stored row has a double for it. That is a number as the file has it, the stored number
 * of a name, NaN for a missing value, or UNSEEN. They come in the schema's order. */
static inline bool column_is_stored(const table_column *column)
{
    return column->type != COLUMN_IGNORED && column->source >= 0;
}

enum { UNSEEN = -1 };

/* Fails with SINGA_ERROR_FORMAT at any cell that contradicts the survey. It gives its warnings only
 * if it succeeds. The store must be freed after an error too. */
row_store table_load(singa_scope *scope, table_schema *schema, const table_layout *layout,
                     const singa_dataset *dataset);

#endif
