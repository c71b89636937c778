/* The builders of the built-in models, one file each. */
#ifndef SINGA_MODEL_ZOO_H
#define SINGA_MODEL_ZOO_H

#include <singa/extend.h>
#include <singa/layers.h>

/* A builder takes over `input`, the scaling layer, and puts it first. `shape` is one sample's: it
 * has at least one axis, and at most INT32_MAX values. */
singa_module *build_mlp(singa_scope *scope, singa_module *input, singa_shape shape,
                        int64_t outputs);
singa_module *build_cnn(singa_scope *scope, singa_module *input, singa_shape shape,
                        int64_t outputs);

#endif
