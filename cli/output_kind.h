/* What a model's first output stands for: logits, probabilities or plain numbers. */
#ifndef SINGA_CLI_OUTPUT_KIND_H
#define SINGA_CLI_OUTPUT_KIND_H

#include <singa/core.h>

/* `loss` is a name, or NULL, for which each is false. */
bool is_loss_of_classes(const char *loss); /* of one class among several */
bool is_loss_of_numbers(const char *loss);
bool is_loss_on_probabilities(const char *loss);

/* Whether it is what a softmax on the last axis gives. Asking the values serves every kind of
 * model, however its softmax is spelt. */
bool looks_like_softmax(singa_scope *scope, singa_tensor *output);

#endif
