/* The builders of the built-in models. */
#ifndef SINGA_MODEL_ZOO_H
#define SINGA_MODEL_ZOO_H

#include <singa/extend.h>
#include <singa/layers.h>

/* A builder takes over `input`, the scaling layer, and puts it first; a model of tokens gets NULL.
 * `shape` is one sample's: it has at least one axis, and at most INT32_MAX values. */
typedef singa_module *builder(singa_scope *scope, singa_module *input, singa_shape shape,
                              int64_t outputs);
builder build_mlp;
builder build_cnn;
builder build_resnet20;
builder build_resnet18;
builder build_resnet50;
builder build_lstm;
builder build_gpt;

#endif
