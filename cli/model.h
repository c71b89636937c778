/* The model that a command names, and the data that goes with it. */
#ifndef SINGA_CLI_MODEL_H
#define SINGA_CLI_MODEL_H

#include "request.h"

#include <jansson.h>
#include <singa/data.h>
#include <singa/io.h>

/* Where a saved model's metadata has its description. */
#define ARCHITECTURE_KEY "singa.architecture"

/* Each needs the other: a new model takes its sizes from the data, and a text is cut to a saved
 * model's context. After an error either may be NULL. */
typedef struct model_and_data {
    singa_module *model;
    singa_dataset *data;
} model_and_data;

model_and_data open_model_and_data(singa_scope *scope, const model_request *request);
void close_model_and_data(model_and_data *pair);

/* A description as it is written, after any byte-order mark; or NULL. `error` may be NULL. */
json_t *read_net(const char *path, json_error_t *error);

#endif
