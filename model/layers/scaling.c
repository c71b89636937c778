/* Input scaling: y = (x - mean) / deviation in float32, where uint8 pixels count as x / 255.
 * The statistics are settings, not buffers, so that a model's saved tensors are PyTorch's alone. */
#include "builtin.h"
#include "support.h"

#include <float.h>
#include <inttypes.h>
#include <stdlib.h>

struct scaling {
    singa_reals mean;
    singa_reals deviation;
};

static const singa_setting settings[] = {
    {"mean", SINGA_SETTING_REALS, offsetof(struct scaling, mean), -FLT_MAX, FLT_MAX},
    {"deviation", SINGA_SETTING_REALS, offsetof(struct scaling, deviation), FLT_MIN, FLT_MAX},
    {0},
};

static void declare(singa_scope *scope, singa_module *module)
{
    const struct scaling *scaling = singa_module_settings(module);
    if (scaling->mean.count != scaling->deviation.count)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "\"mean\" has %" PRId64 " values but \"deviation\" has %" PRId64,
                   scaling->mean.count, scaling->deviation.count);
    if (scaling->mean.count == 0)
        return;
    singa_shape shape = SINGA_SHAPE(scaling->mean.count);
    singa_module_declare(scope, module, "mean", SINGA_CONSTANT, SINGA_FLOAT32, shape);
    singa_module_declare(scope, module, "deviation", SINGA_CONSTANT, SINGA_FLOAT32, shape);
}

/* Narrows on the host, since not every device has float64. */
static void upload(singa_scope *scope, singa_tensor *tensor, singa_reals reals)
{
    float *values = allocate(scope, reals.count, sizeof *values);
    for (int64_t index = 0; values && index < reals.count; index++)
        values[index] = (float)reals.values[index];
    singa_write(scope, tensor, values, reals.count * sizeof *values);
    free(values);
}

static void initialize(singa_scope *scope, singa_module *module)
{
    const struct scaling *scaling = singa_module_settings(module);
    if (scaling->mean.count == 0)
        return;
    upload(scope, singa_module_tensor(module, "mean"), scaling->mean);
    upload(scope, singa_module_tensor(module, "deviation"), scaling->deviation);
}

/* A vector as a view that broadcasts along axis 1 of x. */
static singa_tensor *along_channels(singa_scope *scope, singa_tensor *vector, const singa_tensor *x)
{
    for (int axis = 2; axis < singa_tensor_rank(x); axis++)
        vector = singa_unsqueeze(scope, vector, -1);
    return vector;
}

static singa_tensor *forward(singa_scope *scope, const singa_module *module, singa_tensor *x,
                             singa_mode mode)
{
    (void)mode;
    singa_tensor *y = singa_cast(scope, x, SINGA_FLOAT32);
    if (singa_tensor_dtype(x) == SINGA_UINT8)
        y = singa_div(scope, y, singa_scalar(scope, UINT8_MAX));
    singa_tensor *mean = singa_module_tensor(module, "mean");
    if (!mean)
        return y;

    int64_t channels = singa_tensor_count(mean);
    if (channels != 1 && channels != singa_tensor_size(x, 1))
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the input %s needs %" PRId64 " channels on axis 1",
                   singa_format_shape(singa_tensor_shape(x)).text, channels);
    y = singa_sub(scope, y, along_channels(scope, mean, x));
    return singa_div(scope, y, along_channels(scope, singa_module_tensor(module, "deviation"), x));
}

const singa_layer_type scaling_type = {
    .size = sizeof(singa_layer_type),
    .name = "scaling",
    .settings = settings,
    .settings_size = sizeof(struct scaling),
    .declare = declare,
    .initialize = initialize,
    .forward = forward,
};

singa_module *singa_scaling_layer(singa_scope *scope, const double *means, const double *deviations,
                                  int64_t channels)
{
    struct scaling scaling = {{means, channels}, {deviations, channels}};
    return singa_module_create(scope, &scaling_type, &scaling, NULL, 0);
}
