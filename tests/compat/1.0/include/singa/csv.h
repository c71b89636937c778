/* Matrices in CSV files, and text in CSV cells. singa_dataset_open reads tables to learn from.
 *
 * Errors go to the scope and name the file. docs/csv.md has the details. */
#ifndef SINGA_CSV_H
#define SINGA_CSV_H

#include <singa/core.h>

SINGA_BEGIN_DECLARATIONS

/* Reads a table of numbers, in any form that a data set may have, as [rows, columns] of float32 or
 * float64. A header is passed over, a missing value becomes NaN, and nothing is scaled. */
SINGA_API singa_tensor *singa_load_csv(singa_scope *scope, const char *path, singa_dtype dtype);

/* Writes a line for each position on the first axis, in digits that read back to the same bits.
 * `names` is NULL for no header, or has one name for each value in a line. */
SINGA_API singa_status singa_save_csv(singa_scope *scope, const char *path, singa_tensor *tensor,
                                      const char *const *names);

/* The text as one cell: in quotes if it needs them, and after an apostrophe if a spreadsheet would
 * take it for a formula. The caller frees it. NULL after an error. */
SINGA_API char *singa_csv_cell(singa_scope *scope, const char *text);

SINGA_END_DECLARATIONS

#endif
