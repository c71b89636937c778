/* A built-in or described model, made to measure and given any weights. */
#ifndef SINGA_CLI_NEW_MODEL_H
#define SINGA_CLI_NEW_MODEL_H

#include "heritage.h"
#include "request.h"

typedef struct model_measures {
    singa_dtype sample_dtype;
    singa_shape sample_shape;
    int64_t outputs;
    const singa_dataset *data; /* for --normalize */
} model_measures;

singa_module *build_model(singa_scope *scope, const model_request *request, const heritage *known,
                          model_measures measures);

/* The outputs that the weights give the last layer of such a model, or else `measures.outputs`. */
int64_t outputs_of_weights(singa_scope *scope, const model_request *request, const heritage *known,
                           model_measures measures);

/* Does nothing unless the request names weights. */
void load_weights(singa_scope *scope, const model_request *request, const heritage *known,
                  singa_module *model);

/* A description as it is written, after any byte-order mark; or NULL. `error` may be NULL. */
json_t *read_net(const char *path, json_error_t *error);

#endif
