/* The model that a command names, and the data that goes with it. */
#ifndef SINGA_CLI_MODEL_H
#define SINGA_CLI_MODEL_H

#include "command.h"

#include <singa/io.h>

/* Where a saved model's metadata has its description. */
#define ARCHITECTURE_KEY "singa.architecture"

typedef enum model_kind { MODEL_BUILT_IN, MODEL_DESCRIBED, MODEL_SAVED } model_kind;
model_kind kind_of_model(const char *name);

/* The model in a run's folder, or else the path as it is. The caller frees it. */
char *model_path(const char *path);

typedef struct model_request {
    const char *name;
    const char *data;
    const char *weights; /* or NULL */
    int64_t context;     /* or 0 */
    bool normalize;
    bool only_scores; /* so that the training split may go unread */
} model_request;

/* The rows that fill a request, for a command's table of options. */
#define DATA_OPTION                                                                                \
    {                                                                                              \
        "--data", "DATA", "a folder of IDX files, an .npz with x and y, or text",                  \
            .kind = OPTION_TEXT, .required = true                                                  \
    }
#define CONTEXT_OPTION                                                                             \
    {                                                                                              \
        "--context", "N", "bytes in a sample of text (default: the model's)",                      \
            .kind = OPTION_INTEGER, .least = 1                                                     \
    }

/* EXIT_SUCCESS, or a usage error for a request that cannot be right. */
int check_model_request(const invocation *call, const model_request *request);

/* Each needs the other: a new model takes its sizes from the data, and a text is cut to a saved
 * model's context. After an error either may be NULL. */
typedef struct model_and_data {
    singa_module *model;
    singa_dataset *data;
} model_and_data;

model_and_data open_model_and_data(singa_scope *scope, const model_request *request);
void close_model_and_data(model_and_data *pair);

/* The length of a sample, if it is tokens with a target for each. Else 0. */
int64_t tokens_in_sample(const singa_dataset *data);

#endif
