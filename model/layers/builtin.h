/* The built-in layer types, and what several of them share. */
#ifndef SINGA_MODEL_BUILTIN_H
#define SINGA_MODEL_BUILTIN_H

#include <singa/custom.h>
#include <singa/extend.h>
#include <singa/layers.h>

/* Bounds for settings, far above real use, and low enough that sums and products of two fit. */
#define MAX_FEATURES ((double)INT32_MAX)
#define MAX_WINDOW 65536.0

/* The types that a description can name, then NULL. */
extern const singa_layer_type *const builtin_layers[];
extern const singa_layer_type *const sequence_layers[];

/* Declares "weight", and a "bias" with one value for each of its rows. */
void declare_weight(singa_scope *scope, singa_module *module, singa_shape shape, bool bias);
/* PyTorch's default for both: uniform within 1 / sqrt(the inputs to one output). */
void initialize_weight(singa_scope *scope, singa_module *module);

#endif
