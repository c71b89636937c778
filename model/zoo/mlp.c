/* A perceptron with hidden layers of 256 and 128. */
#include "zoo.h"

singa_module *build_mlp(singa_scope *scope, singa_module *input, singa_shape shape, int64_t outputs)
{
    int64_t features = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        features *= shape.sizes[axis];
    /* clang-format off */
    return singa_sequential(scope,
        input,
        singa_flatten_layer(scope),
        singa_linear_layer(scope, features, 256, true),
        singa_relu_layer(scope),
        singa_linear_layer(scope, 256, 128, true),
        singa_relu_layer(scope),
        singa_linear_layer(scope, 128, outputs, true));
    /* clang-format on */
}
