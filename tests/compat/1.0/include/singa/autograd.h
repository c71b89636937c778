/* Reverse-mode differentiation of the ops in <singa/ops.h>.
 *
 * A leaf is a tensor that was asked to require a gradient. Whatever is computed from one remembers
 * how, and keeps the tensors that its gradient will need, for as long as it lives. */
#ifndef SINGA_AUTOGRAD_H
#define SINGA_AUTOGRAD_H

#include <singa/core.h>

SINGA_BEGIN_DECLARATIONS

/* For a float tensor that was not computed from a leaf. Turning it off drops the gradient. */
SINGA_API singa_status singa_set_requires_grad(singa_scope *scope, singa_tensor *tensor,
                                               bool required);
SINGA_API bool singa_requires_grad(const singa_tensor *tensor);

/* While off, the scope's results remember nothing, and leaves may be assigned to.
 * Returns the previous setting. */
SINGA_API bool singa_set_grad_enabled(singa_scope *scope, bool enabled);

/* Adds the gradient of a one-element loss to every leaf that it came from, and frees the saved
 * tensors as it goes, so it works once for each forward pass. It is an error if one of them has
 * been overwritten. One thread at a time may send gradients to a leaf.
 *
 * A recording fixes the choice: its replays overwrite the gradient of a leaf that had none, and add
 * to that of any other. So clear the gradients before recording, and again after a recording that
 * failed, whose gradients have no memory. Clearing one later parts the leaf from the plan. */
SINGA_API singa_status singa_backward(singa_scope *scope, singa_tensor *loss);

/* A leaf's gradient, with the leaf's dtype and layout, or NULL if it has none. The leaf owns it.
 * Later passes add to it in place. */
SINGA_API singa_tensor *singa_grad(const singa_tensor *leaf);
/* Replaces the gradient by a copy of this one. NULL clears it, and works after an error too. */
SINGA_API singa_status singa_set_grad(singa_scope *scope, singa_tensor *leaf,
                                      singa_tensor *gradient);

/* A gradient of the program's own. It is given the gradient of `result`, and stores one in
 * `input_gradients` for each input, with that input's shape, or leaves NULL for none. It runs with
 * gradients off, and reports through the scope. */
typedef void (*singa_gradient_function)(singa_scope *scope, void *user, singa_tensor *gradient,
                                        singa_tensor *const *inputs, singa_tensor *result,
                                        singa_tensor **input_gradients);

/* A view of `result` whose gradient goes through `function` to the inputs (at most 32), whatever
 * `result` was computed from. The inputs and the result are saved for it. */
SINGA_API singa_tensor *singa_with_gradient(singa_scope *scope, singa_tensor *result,
                                            singa_tensor *const *inputs, size_t count,
                                            singa_gradient_function function, void *user);

SINGA_END_DECLARATIONS

#endif
