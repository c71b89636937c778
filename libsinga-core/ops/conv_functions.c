/* The public convolutions: from their options to a window. */
#include "ops/window.h"

static void pad_to_same(singa_window *window)
{
    for (int side = 0; side < 2; side++) {
        int64_t last_start =
            (window->image[side] - 1) / window->stride[side] * window->stride[side];
        int64_t missing = last_start + window_extent(window, side) - window->image[side];
        int64_t total = missing > 0 ? missing : 0;
        window->pad_before[side] = total / 2;
        window->pad_after[side] = total - total / 2;
    }
}

/* A window over x, still without the padding that `same` asks for. */
static bool read_options(singa_scope *scope, const singa_conv_options *options,
                         const singa_tensor *x, const singa_tensor *weight,
                         singa_conv_parameters *conv, bool *same)
{
    singa_conv_options chosen = SINGA_CONV_DEFAULTS;
    if (singa_merge_options(scope, &chosen, options) != SINGA_OK)
        return false;
    if (chosen.groups < 1 || chosen.groups > INT32_MAX) {
        refuse(scope, "conv: there cannot be %" PRId64 " groups", chosen.groups);
        return false;
    }
    *conv = (singa_conv_parameters){.groups = (int32_t)chosen.groups};
    *same = chosen.same;
    for (int side = 0; side < 2; side++) {
        conv->window.image[side] = singa_tensor_size(x, 2 + side);
        conv->window.kernel[side] = singa_tensor_size(weight, 2 + side);
        conv->window.stride[side] = chosen.stride[side];
        conv->window.dilation[side] = chosen.dilation[side];
        window_set_padding(&conv->window, side, chosen.padding[side], chosen.extra_padding[side]);
    }
    return true;
}

static singa_tensor *convolve(singa_scope *scope, singa_op op, singa_conv_parameters *conv,
                              bool same, singa_tensor *x, singa_tensor *weight, singa_tensor *bias)
{
    if (same && window_is_valid(&conv->window))
        pad_to_same(&conv->window);
    x = autocast(scope, x);
    weight = autocast(scope, weight);
    bias = autocast(scope, bias);
    return apply_into(scope, op, conv, INPUTS(x, weight, bias), NULL);
}

singa_tensor *singa_conv2d(singa_scope *scope, singa_tensor *x, singa_tensor *weight,
                           singa_tensor *bias, const singa_conv_options *options)
{
    singa_conv_parameters conv;
    bool same;
    if (!read_options(scope, options, x, weight, &conv, &same))
        return NULL;
    return convolve(scope, SINGA_OP_CONV, &conv, same, x, weight, bias);
}

/* Turns a window whose image is x into the one whose result is x. */
static bool transpose_window(singa_window *window, int side, int64_t output_padding, bool same)
{
    int64_t stride = window->stride[side];
    int64_t *image = &window->image[side];
    if (same) {
        *image *= stride;
        return output_padding == 0;
    }
    if (output_padding < 0 ||
        (output_padding >= stride && output_padding >= window->dilation[side]))
        return false;
    *image = (*image - 1) * stride + window_extent(window, side) - window->pad_before[side] -
             window->pad_after[side] + output_padding;
    return true;
}

/* Each whole stride of output padding makes room for another window, which is given zeros. */
static singa_tensor *lengthen(singa_scope *scope, singa_tensor *x, int side, int64_t windows)
{
    if (!x || windows == 0)
        return x;
    singa_shape shape = shape_of(x);
    shape.sizes[2 + side] = windows;
    singa_tensor *parts[] = {x, singa_zeros(scope, dtype_of(x), shape)};
    return singa_concat(scope, parts, COUNT_OF(parts), 2 + side);
}

singa_tensor *singa_conv_transpose2d(singa_scope *scope, singa_tensor *x, singa_tensor *weight,
                                     singa_tensor *bias, const int64_t *output_padding,
                                     const singa_conv_options *options)
{
    singa_conv_parameters conv;
    bool same;
    if (!read_options(scope, options, x, weight, &conv, &same))
        return NULL;
    for (int side = 0; side < 2 && window_is_valid(&conv.window); side++)
        if (!transpose_window(&conv.window, side, output_padding ? output_padding[side] : 0, same))
            return refuse(scope, "conv_transpose2d: the output padding must be below the stride "
                                 "or the dilation, and 0 with `same`");
    if (check_tensor(scope, "conv_transpose2d", x) &&
        check_tensor(scope, "conv_transpose2d", weight) &&
        (rank_of(x) != 4 || rank_of(weight) != 4 || size_of(x, 1) != size_of(weight, 0)))
        return refuse(scope,
                      "conv_transpose2d: the input %s does not fit the weight %s; they must be "
                      "[N, C, H, W] and [C, O / groups, KH, KW]",
                      SHAPE_TEXT(x), SHAPE_TEXT(weight));
    for (int side = 0; side < 2 && output_padding && window_is_valid(&conv.window); side++)
        x = lengthen(scope, x, side, output_padding[side] / conv.window.stride[side]);
    return convolve(scope, SINGA_OP_CONV_INPUT_GRADIENT, &conv, same, x, weight, bias);
}
