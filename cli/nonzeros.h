/* Sparse tensors in files, as inspect and convert read them. */
#ifndef SINGA_CLI_NONZEROS_H
#define SINGA_CLI_NONZEROS_H

#include "request.h"

#include <singa/nonzeros.h>

/* In both commands' tables these follow the places of the options for a model. */
enum { ID_COLUMNS = MODEL_OPTION_COUNT, VALUE_COLUMN, NONZEROS_OPTION_END };

/* clang-format off */
#define NONZEROS_OPTIONS                                                                           \
    [ID_COLUMNS] = {"--ids", "A,B,...", "of a sparse tensor in CSV: a column for each mode",       \
                    .kind = OPTION_LIST},                                                          \
    [VALUE_COLUMN] = {"--value", "COLUMN", "and the column of its values", .kind = OPTION_TEXT}
/* clang-format on */

bool has_nonzeros_options(const invocation *call);
singa_nonzeros *read_nonzeros(singa_scope *scope, const invocation *call, const char *path);

#endif
