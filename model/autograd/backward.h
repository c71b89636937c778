/* What the trainer asks of the autograd graph. */
#ifndef MODEL_AUTOGRAD_BACKWARD_H
#define MODEL_AUTOGRAD_BACKWARD_H

#include <singa/autograd.h>

/* Whether a backward pass from `loss` would come to a leaf that is not one of these. */
bool reaches_other_leaf(singa_scope *scope, const singa_tensor *loss, singa_tensor *const *leaves,
                        size_t count);

#endif
