/* The built-in layers. Their tensors are float32, with PyTorch's names, shapes and initial values,
 * drawn from the scope's random stream. `options` may be NULL, for the defaults. */
#ifndef SINGA_LAYERS_H
#define SINGA_LAYERS_H

#include <singa/module.h>
#include <singa/ops.h>

SINGA_BEGIN_DECLARATIONS

/* Any layer, from a description that printf would write; docs/layers.md lists the types and keys.
 * The commonest have functions of their own below.
 *     singa_layer(scope, "{\"type\": \"group_norm\", \"groups\": 8, \"channels\": %d}", width) */
SINGA_API singa_module *singa_layer(singa_scope *scope, const char *format, ...) SINGA_PRINTF(2);

/* Runs its children in turn. */
SINGA_API singa_module *singa_sequential_of(singa_scope *scope, singa_module *const *children,
                                            size_t count);

/* singa_sequential(scope, first, second, ...). The children go into an array because GCC evaluates
 * a function's arguments from the right, which would change the order of their random draws. */
#ifdef __cplusplus
extern "C++" template <size_t count>
inline singa_module *singa_sequential_array(singa_scope *scope,
                                            singa_module *const (&children)[count])
{
    return singa_sequential_of(scope, children, count);
}
#define singa_sequential(scope, ...) singa_sequential_array((scope), {__VA_ARGS__})
#else
#define singa_sequential(scope, ...)                                                               \
    singa_sequential_of((scope), (singa_module *[]){__VA_ARGS__},                                  \
                        sizeof((singa_module *[]){__VA_ARGS__}) / sizeof(singa_module *))
#endif

/* Each child reads what singa_fed_from says, or else the one before it. The last gives the result.
 */
SINGA_API singa_module *singa_graph_of(singa_scope *scope, singa_module *const *children,
                                       size_t count);

/* body(x) + shortcut(x), and then a ReLU if asked. The body is the children in turn, but for one
 * named "shortcut", "skip" or "downsample". Without that one the shortcut is x. */
SINGA_API singa_module *singa_residual_of(singa_scope *scope, singa_module *const *children,
                                          size_t count, bool relu);

/* weight [outputs, inputs], bias [outputs] */
SINGA_API singa_module *singa_linear_layer(singa_scope *scope, int64_t inputs, int64_t outputs,
                                           bool bias);

/* weight [outputs, inputs / groups, height, width], bias [outputs]; `kernel` is (height, width). */
SINGA_API singa_module *singa_conv2d_layer(singa_scope *scope, int64_t inputs, int64_t outputs,
                                           singa_shape kernel, bool bias,
                                           const singa_conv_options *options);

/* Over [N, channels, ...]: weight, bias, running_mean, running_var and num_batches_tracked.
 * The mode of each run overrides the options' `training`. */
SINGA_API singa_module *singa_batch_norm_layer(singa_scope *scope, int64_t channels,
                                               const singa_batch_norm_options *options);

/* Over the last axis: weight and bias [features]. */
SINGA_API singa_module *singa_layer_norm_layer(singa_scope *scope, int64_t features,
                                               double epsilon);

SINGA_API singa_module *singa_max_pool2d_layer(singa_scope *scope,
                                               const singa_pooling_options *options);
SINGA_API singa_module *singa_avg_pool2d_layer(singa_scope *scope,
                                               const singa_pooling_options *options);

/* [N, C, ...] -> [N, C] */
SINGA_API singa_module *singa_global_avg_pool_layer(singa_scope *scope);

SINGA_API singa_module *singa_dropout_layer(singa_scope *scope, double probability);
SINGA_API singa_module *singa_relu_layer(singa_scope *scope);
/* "gelu", "tanh", "softmax" and so on, with PyTorch's default settings. */
SINGA_API singa_module *singa_activation_layer(singa_scope *scope, const char *name);

/* [N, ...] -> [N, the rest] */
SINGA_API singa_module *singa_flatten_layer(singa_scope *scope);

/* Makes the input float32, dividing uint8 pixels by 255, and then takes (x - mean) / deviation
 * along axis 1. `channels` is 0 to leave that out, or 1 to use one pair of values for all. */
SINGA_API singa_module *singa_scaling_layer(singa_scope *scope, const double *means,
                                            const double *deviations, int64_t channels);

SINGA_END_DECLARATIONS

#endif
