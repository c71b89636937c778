/* The model that a command names, and the data that goes with it. */
#ifndef SINGA_CLI_MODEL_H
#define SINGA_CLI_MODEL_H

#include "new_model.h"

/* NULL unless the request names a saved model. `options` may be NULL. */
singa_module *open_saved_model(singa_scope *scope, const model_request *request,
                               const singa_load_options *options);
bool names_onnx_model(const model_request *request);
heritage open_heritage(singa_scope *scope, const model_request *request, const singa_module *saved);

/* Each needs the other: a new model takes its sizes from the data, and data is read as a trained
 * model's own was. After an error either may be NULL. */
typedef struct model_and_data {
    singa_module *model;
    singa_dataset *data;
} model_and_data;

model_and_data open_model_and_data(singa_scope *scope, const model_request *request);
void close_model_and_data(model_and_data *pair);

#endif
