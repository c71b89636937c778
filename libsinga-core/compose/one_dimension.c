/* Convolutions and pools of sequences, as images of one row. */
#include "compose/compose.h"

enum { HEIGHT_AXIS = 2 };

static singa_tensor *as_row(singa_scope *scope, const char *role, singa_tensor *x)
{
    if (x && rank_of(x) != 3)
        return refuse(scope, "the %s must have 3 axes, but has the shape %s", role, SHAPE_TEXT(x));
    return singa_unsqueeze(scope, x, HEIGHT_AXIS);
}

static void move_to_width(int64_t pair[2], int64_t height)
{
    pair[1] = pair[0];
    pair[0] = height;
}

/* Transposed if it has an output padding. */
static singa_tensor *convolve_rows(singa_scope *scope, const char *name, singa_tensor *x,
                                   singa_tensor *weight, singa_tensor *bias,
                                   const singa_conv_options *options, const int64_t *output_padding)
{
    singa_conv_options chosen = SINGA_CONV_DEFAULTS;
    if (!check_tensor(scope, name, x) || !check_tensor(scope, name, weight) ||
        singa_merge_options(scope, &chosen, options) != SINGA_OK)
        return NULL;
    move_to_width(chosen.stride, 1);
    move_to_width(chosen.dilation, 1);
    move_to_width(chosen.padding, 0);
    move_to_width(chosen.extra_padding, 0);

    singa_mark mark = singa_scope_mark(scope);
    x = as_row(scope, "input", x);
    weight = as_row(scope, "weight", weight);
    singa_tensor *y = output_padding
                          ? singa_conv_transpose2d(scope, x, weight, bias, output_padding, &chosen)
                          : singa_conv2d(scope, x, weight, bias, &chosen);
    return conclude(scope, mark, name, singa_squeeze(scope, y, HEIGHT_AXIS));
}

singa_tensor *singa_conv1d(singa_scope *scope, singa_tensor *x, singa_tensor *weight,
                           singa_tensor *bias, const singa_conv_options *options)
{
    return convolve_rows(scope, "conv1d", x, weight, bias, options, NULL);
}

singa_tensor *singa_conv_transpose1d(singa_scope *scope, singa_tensor *x, singa_tensor *weight,
                                     singa_tensor *bias, int64_t output_padding,
                                     const singa_conv_options *options)
{
    return convolve_rows(scope, "conv_transpose1d", x, weight, bias, options,
                         (const int64_t[]){0, output_padding});
}

static singa_tensor *pool_rows(singa_scope *scope, const char *name, singa_tensor *x,
                               const singa_pooling_options *options, bool average)
{
    singa_pooling_options chosen = SINGA_POOLING_DEFAULTS;
    if (!check_tensor(scope, name, x) || singa_merge_options(scope, &chosen, options) != SINGA_OK)
        return NULL;
    move_to_width(chosen.kernel, 1);
    move_to_width(chosen.stride, 1);
    move_to_width(chosen.dilation, 1);
    move_to_width(chosen.padding, 0);
    move_to_width(chosen.extra_padding, 0);

    singa_mark mark = singa_scope_mark(scope);
    x = as_row(scope, "input", x);
    singa_tensor *y = (average ? singa_avg_pool2d : singa_max_pool2d)(scope, x, &chosen);
    return conclude(scope, mark, name, singa_squeeze(scope, y, HEIGHT_AXIS));
}

singa_tensor *singa_max_pool1d(singa_scope *scope, singa_tensor *x,
                               const singa_pooling_options *options)
{
    return pool_rows(scope, "max_pool1d", x, options, false);
}

singa_tensor *singa_avg_pool1d(singa_scope *scope, singa_tensor *x,
                               const singa_pooling_options *options)
{
    return pool_rows(scope, "avg_pool1d", x, options, true);
}
