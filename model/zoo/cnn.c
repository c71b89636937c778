/* Two stages of convolution, batch norm, ReLU and pooling, then a hidden layer of 128. */
#include "zoo.h"

/* Each pooling halves the image. */
enum { SHRINKAGE = 4 };

singa_module *build_cnn(singa_scope *scope, singa_module *input, singa_shape shape, int64_t outputs)
{
    int64_t cells = 0;
    if (shape.rank == 3)
        cells = (shape.sizes[1] / SHRINKAGE) * (shape.sizes[2] / SHRINKAGE);
    if (cells == 0)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "it takes images [channels, height, width] of at least %d x %d, not %s; the "
                   "channels come first, and mlp takes any shape",
                   SHRINKAGE, SHRINKAGE, singa_format_shape(shape).text);

    singa_conv_options padded = SINGA_CONV_DEFAULTS;
    padded.padding[0] = 1;
    padded.padding[1] = 1;
    /* clang-format off */
    return singa_sequential(scope,
        input,
        singa_conv2d_layer(scope, shape.sizes[0], 32, SINGA_SHAPE(3, 3), false, &padded),
        singa_batch_norm_layer(scope, 32, NULL),
        singa_relu_layer(scope),
        singa_max_pool2d_layer(scope, NULL),
        singa_conv2d_layer(scope, 32, 64, SINGA_SHAPE(3, 3), false, &padded),
        singa_batch_norm_layer(scope, 64, NULL),
        singa_relu_layer(scope),
        singa_max_pool2d_layer(scope, NULL),
        singa_flatten_layer(scope),
        singa_linear_layer(scope, 64 * cells, 128, true),
        singa_relu_layer(scope),
        singa_linear_layer(scope, 128, outputs, true));
    /* clang-format on */
}
