/* Cutting, joining and padding. */
#include "onnx/ops/tensor.h"

static singa_tensor *run_concat(singa_scope *scope, struct onnx_call *call)
{
    int axis = axis_of(call, onnx_input(call, 0), 0);
    return singa_concat(scope, onnx_inputs(call), call->node->input_count, axis);
}

static void check_split(struct onnx_problems *problems, const struct onnx_node *node)
{
    int64_t count = (int64_t)node->listed_output_count;
    if (onnx_integer(node, "num_outputs", count) != count)
        onnx_refuse(problems, node, "a num_outputs that is not the number of its outputs");
    if (onnx_attribute(node, "num_outputs") && node->input_count > 1)
        onnx_refuse(problems, node, "both num_outputs and sizes");
}

static singa_tensor *run_split(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = onnx_input(call, 0);
    int axis = axis_of(call, x, 0);
    size_t count = call->node->listed_output_count;
    struct onnx_integers sizes = listed(call, "split", 1);
    if (sizes.count != 0 && sizes.count != count)
        return invalid(scope, "there are %zu sizes for %zu outputs", sizes.count, count);
    singa_tensor **parts = onnx_scratch(call, count, sizeof *parts);
    if (!parts)
        return NULL;

    if (onnx_attribute(call->node, "num_outputs")) {
        /* Only in this form may the last part be shorter. */
        int64_t size = (singa_tensor_size(x, axis) + (int64_t)count - 1) / (int64_t)count;
        for (int64_t index = 0; index < (int64_t)count; index++)
            parts[index] = singa_slice(scope, x, axis, index * size, (index + 1) * size, 1);
    } else {
        singa_split(scope, x, axis, sizes.count ? sizes.values : NULL, count, parts);
    }
    for (size_t index = 0; index < count && !failed(scope); index++)
        onnx_set_output(call, index, parts[index]);
    return NULL;
}

static int64_t within(int64_t value, int64_t low, int64_t high)
{
    if (value < low)
        return low;
    return value > high ? high : value;
}

/* A copy, since strides are never negative. */
static singa_tensor *slice_backwards(singa_scope *scope, singa_tensor *x, int axis, int64_t start,
                                     int64_t stop, int64_t step)
{
    int64_t size = singa_tensor_size(x, axis);
    if (size == 0)
        return x;
    start = within(start < 0 ? start + size : start, 0, size - 1);
    stop = within(stop < 0 ? stop + size : stop, -1, size - 1);
    int64_t stride = step < -size ? size : -step;
    int64_t lowest = start > stop ? stop + 1 + (start - stop - 1) % stride : size;
    x = singa_slice(scope, x, axis, lowest, start + 1, stride);
    return singa_tensor_count(x) > 1 ? singa_flip(scope, x, axis) : x;
}

static singa_tensor *run_slice(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = onnx_input(call, 0);
    struct onnx_integers starts = listed(call, "starts", 1);
    struct onnx_integers stops = listed(call, "ends", 2);
    struct onnx_integers steps = onnx_input_integers(call, 4);
    if (stops.count != starts.count || (steps.values && steps.count != starts.count))
        return invalid(scope, "the starts, ends and steps differ in number");
    singa_axes axes =
        axes_or_first(scope, listed(call, "axes", 3), starts.count, singa_tensor_rank(x));
    for (int index = 0; index < axes.count; index++) {
        int64_t step = steps.values ? steps.values[index] : 1;
        x = (step < 0 ? slice_backwards : singa_slice)(
            scope, x, axes.axes[index], starts.values[index], stops.values[index], step);
    }
    return x;
}

/* ---- Padding. Unlike singa_pad's, the value is a tensor and a border may repeat many times ----
 */

/* No tensor is as long, and sums of such amounts are exact in a double. */
static const int64_t largest_amount = INT64_C(1) << 50;

struct margins {
    int64_t before; /* a negative one crops */
    int64_t after;
};

static singa_tensor *crop(singa_scope *scope, singa_tensor *x, int axis, struct margins margins)
{
    int64_t start = margins.before < 0 ? -margins.before : 0;
    int64_t stop = singa_tensor_size(x, axis) + (margins.after < 0 ? margins.after : 0);
    if (start > stop)
        return invalid(scope, "the padding crops more than axis %d of %s has", axis, SHAPE_TEXT(x));
    return singa_slice(scope, x, axis, start, stop, 1);
}

static singa_tensor *border(singa_scope *scope, const singa_tensor *x, int axis, int64_t length,
                            singa_tensor *value)
{
    singa_shape shape = singa_tensor_shape(x);
    shape.sizes[axis] = length > 0 ? length : 0;
    return singa_expand(scope, value, shape);
}

static singa_tensor *pad_with_value(singa_scope *scope, singa_tensor *x, int axis,
                                    struct margins margins, singa_tensor *value)
{
    if (margins.before > 0 || margins.after > 0) {
        singa_tensor *parts[] = {border(scope, x, axis, margins.before, value), x,
                                 border(scope, x, axis, margins.after, value)};
        x = singa_concat(scope, parts, COUNT_OF(parts), axis);
    }
    return crop(scope, x, axis, margins);
}

/* What is cropped is not repeated. */
static singa_tensor *pad_with_cells(singa_scope *scope, const struct onnx_call *call,
                                    singa_tensor *x, int axis, struct margins margins)
{
    x = crop(scope, x, axis, margins);
    if (margins.before <= 0 && margins.after <= 0)
        return x;
    double size = (double)singa_tensor_size(x, axis);
    singa_tensor *source = singa_arange(scope, SINGA_INT64, -fmax((double)margins.before, 0),
                                        size + fmax((double)margins.after, 0), 1);
    if (says(call, "mode", "edge")) {
        source = singa_clamp(scope, source, 0, size - 1);
    } else if (says(call, "mode", "wrap")) {
        source = singa_remainder(scope, source, NUMBER(size));
    } else {
        singa_tensor *last = NUMBER(size - 1);
        source = singa_remainder(scope, source, NUMBER(2 * (size - 1)));
        source = SUB(last, singa_abs(scope, SUB(source, last)));
    }
    return singa_index_select(scope, x, axis, source);
}

static bool check_amounts(singa_scope *scope, struct onnx_integers amounts, int64_t least)
{
    for (size_t index = 0; index < amounts.count; index++)
        if (amounts.values[index] < least || amounts.values[index] > largest_amount)
            invalid(scope, "the length %" PRId64 " is out of range", amounts.values[index]);
    return !failed(scope);
}

static singa_tensor *run_pad(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = onnx_input(call, 0);
    int rank = singa_tensor_rank(x);
    struct onnx_integers amounts = listed(call, "pads", 1);
    struct onnx_integers list = onnx_input_integers(call, 3);
    singa_axes axes = axes_or_first(scope, list, list.values ? list.count : (size_t)rank, rank);
    if (!check_amounts(scope, amounts, -largest_amount) || amounts.count != 2 * (size_t)axes.count)
        return invalid(scope, "there are %zu pads for %d axes", amounts.count, axes.count);

    bool is_constant = !onnx_attribute(call->node, "mode") || says(call, "mode", "constant");
    singa_tensor *value = onnx_input(call, 2);
    /* Some exporters give an empty tensor for the default. */
    if (!value || singa_tensor_count(value) == 0)
        value = NUMBER(onnx_real(call->node, "value", 0));
    value = cast_like(scope, singa_reshape(scope, value, SINGA_SCALAR_SHAPE), x);
    for (int index = 0; index < axes.count; index++) {
        struct margins margins = {amounts.values[index], amounts.values[axes.count + index]};
        x = is_constant ? pad_with_value(scope, x, axes.axes[index], margins, value)
                        : pad_with_cells(scope, call, x, axes.axes[index], margins);
    }
    return x;
}

static singa_tensor *run_center_crop_pad(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = onnx_input(call, 0);
    struct onnx_integers sizes = onnx_input_integers(call, 1);
    check_amounts(scope, sizes, 0);
    singa_axes axes =
        axes_or_first(scope, onnx_integers(call->node, "axes"), sizes.count, singa_tensor_rank(x));
    singa_tensor *zero = singa_zeros(scope, singa_tensor_dtype(x), SINGA_SCALAR_SHAPE);
    for (int index = 0; index < axes.count; index++) {
        int64_t growth = sizes.values[index] - singa_tensor_size(x, axes.axes[index]);
        struct margins margins = {growth / 2, growth - growth / 2};
        x = pad_with_value(scope, x, axes.axes[index], margins, zero);
    }
    return x;
}

static singa_tensor *run_triangle(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = onnx_input(call, 0);
    int64_t diagonal = onnx_input_integer(call, 1, 0);
    return (onnx_integer(call->node, "upper", 1) ? singa_triu : singa_tril)(scope, x, diagonal);
}

static const char pad_modes[] = "constant|reflect|edge|wrap";

const struct onnx_op onnx_cutting_ops[] = {
    {"CenterCropPad", run_center_crop_pad, "px", .since = 18,
     .rules = ONNX_RULES({"axes", ONNX_INTEGERS})},
    {"Concat", run_concat, "p*", .rules = ONNX_RULES({"axis", ONNX_INTEGER, .is_required = true})},
    {"Pad", run_pad, "p", .until = 10,
     .rules = ONNX_RULES({"mode", ONNX_TEXT, pad_modes}, {"value", ONNX_REAL},
                         {"pads", ONNX_INTEGERS, .is_required = true})},
    {"Pad", run_pad, "pxXX", .since = 11, .rules = ONNX_RULES({"mode", ONNX_TEXT, pad_modes})},
    {"Slice", run_slice, "p", .until = 9,
     .rules = ONNX_RULES({"starts", ONNX_INTEGERS, .is_required = true},
                         {"ends", ONNX_INTEGERS, .is_required = true}, {"axes", ONNX_INTEGERS})},
    {"Slice", run_slice, "pxxXX", .since = 10},
    {"Split", run_split, "p", ONNX_MANY, .until = 12,
     .rules = ONNX_RULES({"axis", ONNX_INTEGER}, {"split", ONNX_INTEGERS})},
    {"Split", run_split, "pX", ONNX_MANY, .since = 13,
     .rules = ONNX_RULES({"axis", ONNX_INTEGER}, {"num_outputs", ONNX_INTEGER, .since = 18}),
     .check = check_split},
    {"Trilu", run_triangle, "pX", .since = 14, .rules = ONNX_RULES({FLAG("upper")})},
    {0},
};
