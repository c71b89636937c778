/* Convolution and its two gradients. Each decomposes into one batched product over the groups, of
 * the image's patches [G, P, K], the weight [G, K, O / G] or the result [G, P, O / G], where P
 * counts the result's pixels and K is KH KW C / G. */
#include "ops/window.h"

struct conv_shapes {
    singa_shape image;
    singa_shape weight;
    singa_shape result;
};

static bool derive_shapes(const struct call *call, int64_t batch, int64_t channels, int64_t filters,
                          struct conv_shapes *shapes)
{
    const singa_conv_parameters *conv = &call->parameters.conv;
    if (conv->groups < 1 || channels % conv->groups != 0 || filters % conv->groups != 0)
        return call_fail(
            call, "%d groups do not divide %" PRId64 " input and %" PRId64 " output channels",
            conv->groups, channels, filters);
    if (!expect_window(call, &conv->window, false, batch, channels, &shapes->image,
                       &shapes->result))
        return false;
    shapes->result.sizes[1] = filters;
    shapes->weight = SINGA_SHAPE(filters, channels / conv->groups, conv->window.kernel[0],
                                 conv->window.kernel[1]);
    return true;
}

static bool expect_pair(const struct call *call, const char *first, const char *second)
{
    return expect_rank(call, call->inputs[0], first, 4) &&
           expect_rank(call, call->inputs[1], second, 4) &&
           expect_float(call, call->inputs[0], first);
}

static bool expect_image_output(struct call *call, singa_shape shape)
{
    singa_dtype dtype = dtype_of(call->inputs[0]);
    return expect_operand(call, call->inputs[SINGA_INPUT_BIAS], "the bias", dtype,
                          SINGA_SHAPE(shape.sizes[1])) &&
           expect_output(call, 0, dtype, shape, CHANNELS_LAST) && expect_epilogue(call);
}

static bool check_conv(struct call *call)
{
    const singa_tensor *x = call->inputs[0];
    const singa_tensor *weight = call->inputs[1];
    struct conv_shapes shapes;
    if (!expect_pair(call, "the input", "the weight") ||
        !derive_shapes(call, size_of(x, 0), size_of(x, 1), size_of(weight, 0), &shapes))
        return false;
    if (size_of(weight, 1) != shapes.weight.sizes[1])
        return call_fail(call,
                         "the input %s has %" PRId64 " channels a group, but the weight %s is for "
                         "%" PRId64,
                         SHAPE_TEXT(x), shapes.weight.sizes[1], SHAPE_TEXT(weight),
                         size_of(weight, 1));
    return expect_operand(call, x, "the input", dtype_of(x), shapes.image) &&
           expect_operand(call, weight, "the weight", dtype_of(x), shapes.weight) &&
           expect_image_output(call, shapes.result);
}

static bool check_input_gradient(struct call *call)
{
    const singa_tensor *dy = call->inputs[0];
    const singa_tensor *weight = call->inputs[1];
    if (!expect_pair(call, "the gradient", "the weight"))
        return false;
    int64_t channels;
    if (__builtin_mul_overflow(size_of(weight, 1), call->parameters.conv.groups, &channels))
        return call_fail(call, "the number of channels overflows");
    struct conv_shapes shapes;
    return derive_shapes(call, size_of(dy, 0), channels, size_of(weight, 0), &shapes) &&
           expect_operand(call, dy, "the gradient", dtype_of(dy), shapes.result) &&
           expect_operand(call, weight, "the weight", dtype_of(dy), shapes.weight) &&
           expect_image_output(call, shapes.image);
}

static bool check_weight_gradient(struct call *call)
{
    const singa_tensor *dy = call->inputs[0];
    const singa_tensor *x = call->inputs[1];
    if (call->parameters.conv.activation)
        return call_fail(call, "there is no epilogue, so the activation must be 0");
    struct conv_shapes shapes;
    return expect_pair(call, "the gradient", "the input") &&
           derive_shapes(call, size_of(x, 0), size_of(x, 1), size_of(dy, 1), &shapes) &&
           expect_operand(call, dy, "the gradient", dtype_of(dy), shapes.result) &&
           expect_operand(call, x, "the input", dtype_of(dy), shapes.image) &&
           expect_output(call, 0, dtype_of(dy), shapes.weight, ROW_MAJOR);
}

/* The sizes that the three matrices are made of. */
struct conv_sizes {
    int64_t groups;
    int64_t channels; /* a group */
    int64_t filters;  /* a group */
    int64_t pixels;
    int64_t taps;
};

static struct conv_sizes measure(const struct call *call, const singa_tensor *weight,
                                 const singa_tensor *result)
{
    int64_t groups = call->parameters.conv.groups;
    return (struct conv_sizes){
        .groups = groups,
        .channels = size_of(weight, 1),
        .filters = size_of(weight, 0) / groups,
        .pixels = size_of(result, 0) * size_of(result, 2) * size_of(result, 3),
        .taps = size_of(weight, 2) * size_of(weight, 3),
    };
}

static singa_tensor *regroup(singa_scope *scope, singa_tensor *x, singa_shape split,
                             singa_axes order, singa_shape merged)
{
    return singa_reshape(scope, singa_permute(scope, singa_reshape(scope, x, split), order),
                         merged);
}

static singa_tensor *patch_matrix(const struct call *call, struct conv_sizes sizes, singa_tensor *x,
                                  const singa_tensor *result)
{
    singa_tensor *patches =
        window_unfold(call->scope, &call->parameters.conv.window, x, shape_of(result), 0);
    return regroup(call->scope, patches,
                   SINGA_SHAPE(sizes.pixels, sizes.taps, sizes.groups, sizes.channels),
                   SINGA_AXES(2, 0, 1, 3),
                   SINGA_SHAPE(sizes.groups, sizes.pixels, sizes.taps * sizes.channels));
}

static singa_tensor *weight_matrix(singa_scope *scope, struct conv_sizes sizes,
                                   singa_tensor *weight)
{
    return regroup(scope, weight,
                   SINGA_SHAPE(sizes.groups, sizes.filters, sizes.channels, sizes.taps),
                   SINGA_AXES(0, 3, 2, 1),
                   SINGA_SHAPE(sizes.groups, sizes.taps * sizes.channels, sizes.filters));
}

static singa_tensor *result_matrix(singa_scope *scope, struct conv_sizes sizes, singa_tensor *dy)
{
    singa_tensor *rows = singa_reshape(scope, singa_permute(scope, dy, SINGA_AXES(0, 2, 3, 1)),
                                       SINGA_SHAPE(sizes.pixels, sizes.groups, sizes.filters));
    return singa_transpose(scope, rows, 0, 1);
}

static void finish_image(const struct call *call, singa_tensor *image)
{
    finish_with_epilogue(call, image, per_channel(call->scope, call->inputs[SINGA_INPUT_BIAS], 4));
}

static void decompose_conv(struct call *call)
{
    singa_scope *scope = call->scope;
    const singa_tensor *y = call->outputs[0];
    struct conv_sizes sizes = measure(call, call->inputs[1], y);
    singa_tensor *patches = patch_matrix(call, sizes, call->inputs[0], y);
    singa_tensor *product =
        singa_matmul(scope, patches, weight_matrix(scope, sizes, call->inputs[1]));
    singa_tensor *pixels =
        singa_reshape(scope, singa_transpose(scope, product, 0, 1),
                      SINGA_SHAPE(size_of(y, 0), size_of(y, 2), size_of(y, 3), size_of(y, 1)));
    finish_image(call, singa_permute(scope, pixels, SINGA_AXES(0, 3, 1, 2)));
}

static void decompose_input_gradient(struct call *call)
{
    singa_scope *scope = call->scope;
    const singa_window *window = &call->parameters.conv.window;
    singa_tensor *dy = call->inputs[0];
    struct conv_sizes sizes = measure(call, call->inputs[1], dy);
    singa_tensor *weight = weight_matrix(scope, sizes, call->inputs[1]);
    singa_tensor *rows = result_matrix(scope, sizes, dy);
    singa_tensor *product = singa_matmul(scope, rows, singa_transpose(scope, weight, 1, 2));
    singa_tensor *patches =
        regroup(scope, product, SINGA_SHAPE(sizes.groups, sizes.pixels, sizes.taps, sizes.channels),
                SINGA_AXES(1, 2, 0, 3),
                SINGA_SHAPE(size_of(dy, 0), size_of(dy, 2), size_of(dy, 3), window->kernel[0],
                            window->kernel[1], sizes.groups * sizes.channels));
    finish_image(call, window_fold(scope, window, patches));
}

static void decompose_weight_gradient(struct call *call)
{
    singa_scope *scope = call->scope;
    singa_tensor *dy = call->inputs[0];
    singa_tensor *dweight = call->outputs[0];
    struct conv_sizes sizes = measure(call, dweight, dy);
    singa_tensor *columns = singa_transpose(scope, result_matrix(scope, sizes, dy), 1, 2);
    singa_tensor *product =
        singa_matmul(scope, columns, patch_matrix(call, sizes, call->inputs[1], dy));
    singa_shape split =
        SINGA_SHAPE(size_of(dweight, 0), size_of(dweight, 2), size_of(dweight, 3), sizes.channels);
    singa_assign(
        scope, dweight,
        singa_permute(scope, singa_reshape(scope, product, split), SINGA_AXES(0, 3, 1, 2)));
}

const struct op_definition op_conv = {
    .name = "conv",
    .parameter_size = sizeof(singa_conv_parameters),
    .input_count = SINGA_INPUT_GATE + 1,
    .output_count = 1,
    .optional_inputs = SLOT(SINGA_INPUT_BIAS) | RESIDUAL_AND_GATE,
    .aliasing_inputs = SLOT(SINGA_INPUT_RESIDUAL),
    .image_inputs = SLOT(0) | RESIDUAL_AND_GATE,
    .image_outputs = SLOT(0),
    .has_epilogue = true,
    .check = check_conv,
    .decompose = decompose_conv,
};

const struct op_definition op_conv_input_gradient = {
    .name = "conv_input_gradient",
    .parameter_size = sizeof(singa_conv_parameters),
    .input_count = SINGA_INPUT_GATE + 1,
    .output_count = 1,
    .optional_inputs = SLOT(SINGA_INPUT_BIAS) | RESIDUAL_AND_GATE,
    .aliasing_inputs = SLOT(SINGA_INPUT_RESIDUAL),
    .image_inputs = SLOT(0) | RESIDUAL_AND_GATE,
    .image_outputs = SLOT(0),
    .has_epilogue = true,
    .check = check_input_gradient,
    .decompose = decompose_input_gradient,
};

const struct op_definition op_conv_weight_gradient = {
    .name = "conv_weight_gradient",
    .parameter_size = sizeof(singa_conv_parameters),
    .input_count = 2,
    .output_count = 1,
    .image_inputs = SLOT(0) | SLOT(1),
    .check = check_weight_gradient,
    .decompose = decompose_weight_gradient,
};
