/* What the initializers share. */
#ifndef SINGA_MODEL_INIT_H
#define SINGA_MODEL_INIT_H

#include <singa/custom.h>

/* Stores the values, and frees what was made since the mark. */
singa_status init_store(singa_scope *scope, singa_mark mark, singa_tensor *tensor,
                        singa_tensor *values);

/* For a weight [outputs, inputs, kernel...] that is not empty. */
void init_orthogonal(singa_scope *scope, singa_tensor *weight, const singa_init_options *options);
void init_identity(singa_scope *scope, singa_tensor *weight, const singa_init_options *options);

#endif
