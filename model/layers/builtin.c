/* The table of built-in layer types, and what several of them share. */
#include "builtin.h"

#include <math.h>

/* A new layer's file defines NAME_type, and NAME goes in this list. */
#define EACH_LAYER(LAYER)                                                                          \
    LAYER(avg_pool2d)                                                                              \
    LAYER(batch_norm)                                                                              \
    LAYER(conv2d)                                                                                  \
    LAYER(dropout)                                                                                 \
    LAYER(flatten)                                                                                 \
    LAYER(global_avg_pool)                                                                         \
    LAYER(linear)                                                                                  \
    LAYER(max_pool2d)                                                                              \
    LAYER(relu)                                                                                    \
    LAYER(residual)                                                                                \
    LAYER(scaling)                                                                                 \
    LAYER(sequential)

#define DECLARATION(name) extern const singa_layer_type name##_type;
#define ADDRESS(name) &name##_type,

EACH_LAYER(DECLARATION)

const singa_layer_type *const builtin_layers[] = {EACH_LAYER(ADDRESS) NULL};

void declare_weight(singa_scope *scope, singa_module *module, singa_shape shape, bool bias)
{
    singa_module_declare(scope, module, "weight", SINGA_PARAMETER, SINGA_FLOAT32, shape);
    if (bias)
        singa_module_declare(scope, module, "bias", SINGA_PARAMETER, SINGA_FLOAT32,
                             SINGA_SHAPE(shape.sizes[0]));
}

void initialize_weight(singa_scope *scope, singa_module *module)
{
    singa_tensor *weight = singa_module_tensor(module, "weight");
    int64_t fan_in = singa_tensor_count(weight) / singa_tensor_size(weight, 0);
    double bound = 1 / sqrt((double)fan_in);
    singa_init_uniform(scope, weight, -bound, bound);
    singa_init_uniform(scope, singa_module_tensor(module, "bias"), -bound, bound);
}
