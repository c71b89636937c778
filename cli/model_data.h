/* Opens a data set in the way that a model needs it read. */
#ifndef SINGA_CLI_MODEL_DATA_H
#define SINGA_CLI_MODEL_DATA_H

#include "heritage.h"
#include "request.h"

/* Numbers for names would only swell the file of a model with more classes. */
enum { MOST_NUMBERED_CLASSES = 100000 };

/* `saved` is NULL for a model that is yet to be made. */
singa_dataset *open_data_for(singa_scope *scope, const model_request *request,
                             const singa_module *saved, const heritage *known);

#endif
