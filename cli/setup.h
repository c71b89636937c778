/* What the commands that compute have in common: the backend, the model and the scores. */
#ifndef SINGA_CLI_SETUP_H
#define SINGA_CLI_SETUP_H

#include "command.h"

#include <singa/train.h>

/* A scope on the chosen backend, which is named on standard error. It may hold an error. */
singa_scope *open_backend(const invocation *call);

/* Reports the scope's error, if it has one, destroys it and returns the exit status. */
int close_scope(singa_scope *scope);

/* The call's operand is a built-in model's name, a saved model or the folder of a run. */
typedef struct model_request {
    const char *name;
    const char *weights; /* or NULL */
    bool normalize;
} model_request;

bool is_built_in(const char *name);
/* The model in a run's folder, or else the path as it is. The caller frees it. */
char *model_path(const char *path);
/* EXIT_SUCCESS, or a usage error for a request that cannot be right. */
int check_model_request(const invocation *call, const model_request *request);
/* A built-in model takes its sizes from the data. */
singa_module *open_model(singa_scope *scope, const model_request *request,
                         const singa_dataset *data);

void put_scores(json_t *result, const singa_scores *scores);
void print_scores(const singa_scores *scores);

#endif
