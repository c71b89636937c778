/* Whether data suits a model, so that a mismatch is refused by name before any work. */
#ifndef SINGA_CLI_MATCH_H
#define SINGA_CLI_MATCH_H

#include "output_kind.h"
#include "request.h"

#include <singa/data.h>

/* The length of a sample, if it is tokens with a target for each. Else 0. */
int64_t tokens_in_sample(const singa_dataset *data);

/* What the model gives for a batch of one sample. */
typedef struct trial_output {
    singa_shape shape; /* a scalar after an error */
    model_ending ending;
} trial_output;
trial_output try_model(singa_scope *scope, const singa_module *model, const singa_dataset *data);

/* Whether a sample's target has as many values as its part of a batch's output. */
bool has_target_for_each(singa_shape output, singa_shape target);

/* The one that the command names, or else the model's, or NULL. */
const char *loss_of(const model_request *request, const singa_module *model);

/* Each sets the scope's error. The first needs no model yet: it tells text from other data. The
 * second also gives a model that ends in probabilities its loss, unless one is named. */
void check_kind_of_data(singa_scope *scope, const model_request *request,
                        const singa_dataset *data);
void check_match(singa_scope *scope, const model_request *request, singa_module *model,
                 const singa_dataset *data);

/* The size of the first axis of a model's first input, or 0 if that may vary. */
int64_t fixed_batch_size(const singa_module *model);

#endif
