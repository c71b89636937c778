/* Sparse tensors in files, as inspect and convert read them. */
#include "nonzeros.h"

bool has_nonzeros_options(const invocation *call)
{
    return call->values[ID_COLUMNS].given || call->values[VALUE_COLUMN].given;
}

singa_nonzeros *read_nonzeros(singa_scope *scope, const invocation *call, const char *path)
{
    singa_nonzeros_options options = SINGA_NONZEROS_DEFAULTS;
    options.id_columns = call->values[ID_COLUMNS].text;
    options.value_column = call->values[VALUE_COLUMN].text;
    options.decimal_mark = read_dataset_options(call).decimal_mark;
    return singa_load_nonzeros(scope, path, &options);
}
