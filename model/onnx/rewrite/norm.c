/* Layer norm, spelled d / sqrt(mean(d^2) + epsilon) with d = x - mean(x), and RMS norm, with d = x.
 * A weight and a bias that follow join it. */
#include "onnx/rewrite/rewrite.h"

#include <math.h>

enum { X, WEIGHT, BIAS };

/* `count` axes from `first` on, which are the last ones unless there is only one. */
struct span {
    int64_t first;
    int count;
};

struct norm {
    struct span axes;
    bool is_centred;
    double epsilon;
};

static bool covers(const singa_tensor *vector, const singa_tensor *x, int count)
{
    bool does =
        singa_tensor_rank(vector) == count && singa_tensor_dtype(vector) == singa_tensor_dtype(x);
    for (int axis = -count; does && axis < 0; axis++)
        does = singa_tensor_size(vector, axis) == singa_tensor_size(x, axis);
    return does;
}

static singa_tensor *run_norm(singa_scope *scope, struct onnx_call *call)
{
    const struct norm *norm = call->node->detail;
    singa_tensor *x = onnx_input(call, X);
    singa_tensor *weight = onnx_input(call, WEIGHT);
    singa_tensor *bias = onnx_input(call, BIAS);
    int count = norm->axes.count;
    int first = onnx_axis(scope, norm->axes.first, singa_tensor_rank(x));
    bool is_last = first + count == singa_tensor_rank(x);
    bool takes_weight = is_last && covers(weight, x, count);
    bool takes_bias = norm->is_centred && takes_weight && covers(bias, x, count);

    singa_tensor *y = is_last ? x : singa_transpose(scope, x, first, -1);
    singa_tensor *own_weight = takes_weight ? weight : NULL;
    y = norm->is_centred
            ? singa_layer_norm(scope, y, count, own_weight, takes_bias ? bias : NULL, norm->epsilon)
            : singa_rms_norm(scope, y, count, own_weight, norm->epsilon);
    if (!is_last)
        y = singa_transpose(scope, y, first, -1);
    if (weight && !takes_weight)
        y = singa_mul(scope, y, weight);
    return bias && !takes_bias ? singa_add(scope, y, bias) : y;
}

static const struct onnx_op norm_op = {"spelled-out norm", run_norm, "pWW"};

/* The axes are an attribute until opset 18, and then an input. A count of 0 for any others. */
static struct span averaged_axes(singa_scope *scope, const struct onnx_node *mean)
{
    int64_t listed[SINGA_MAX_RANK];
    if (!mean || !onnx_integer(mean, "keepdims", 1))
        return (struct span){0};
    struct onnx_integers axes = onnx_integers(mean, "axes");
    const struct onnx_value *input = input_of(mean, 1);
    if (input && input->source == ONNX_CONSTANT &&
        singa_tensor_dtype(input->tensor) == SINGA_INT64 &&
        singa_tensor_count(input->tensor) <= SINGA_MAX_RANK) {
        axes = (struct onnx_integers){(size_t)singa_tensor_count(input->tensor), listed};
        singa_read(scope, input->tensor, listed, axes.count * sizeof *listed);
    }
    if (failed(scope) || axes.count == 0 || axes.count > SINGA_MAX_RANK)
        return (struct span){0};
    struct span span = {axes.values[0], (int)axes.count};
    for (int index = 0; span.count > 1 && index < span.count; index++)
        if (axes.values[index] != index - span.count)
            return (struct span){0};
    return span;
}

/* Given 1 / y, returns y. */
static struct onnx_value *inverse_of(singa_scope *scope, const struct onnx_value *value)
{
    const struct onnx_node *quotient = sole_producer(value, "Div");
    if (scalar_of(scope, input_of(quotient, 0)) == 1)
        return input_of(quotient, 1);
    return input_of(sole_producer(value, "Reciprocal"), 0);
}

/* Whether `root` is sqrt(mean(d^2) + epsilon). */
static bool read_deviation(singa_scope *scope, const struct onnx_value *root,
                           const struct onnx_value *d, struct norm *norm)
{
    const struct onnx_node *sum = sole_producer(input_of(sole_producer(root, "Sqrt"), 0), "Add");
    for (size_t side = 0; side < 2; side++) {
        const struct onnx_node *mean = sole_producer(input_of(sum, side), "ReduceMean");
        struct product square = product_of(scope, input_of(mean, 0));
        norm->axes = averaged_axes(scope, mean);
        norm->epsilon = scalar_of(scope, input_of(sum, 1 - side));
        if (norm->axes.count && isfinite(norm->epsilon) && norm->epsilon >= 0 &&
            is_power(&square, 1, d, 2))
            return true;
    }
    return false;
}

/* If d is x - mean(x) over the norm's axes, returns x. Other readers of d keep their own copy. */
static struct onnx_value *uncentred(singa_scope *scope, const struct onnx_value *d,
                                    struct span axes)
{
    const struct onnx_node *difference = is_op(d->producer, "Sub") ? d->producer : NULL;
    const struct onnx_node *mean = sole_producer(input_of(difference, 1), "ReduceMean");
    struct span own = averaged_axes(scope, mean);
    struct onnx_value *x = input_of(difference, 0);
    return own.first == axes.first && own.count == axes.count && input_of(mean, 0) == x ? x : NULL;
}

struct onnx_node *recognise_norm(const struct rewriter *rewriter, const struct onnx_node *last)
{
    singa_scope *scope = rewriter->scope;
    size_t sides = is_op(last, "Mul") ? 2 : is_op(last, "Div");
    for (size_t side = 0; side < sides; side++) {
        struct onnx_value *d = input_of(last, side);
        struct onnx_value *other = input_of(last, 1 - side);
        struct norm norm = {0};
        if (!d ||
            !read_deviation(scope, is_op(last, "Mul") ? inverse_of(scope, other) : other, d, &norm))
            continue;
        struct onnx_value *x = uncentred(scope, d, norm.axes);
        norm.is_centred = x != NULL;
        return replacement(rewriter, last, &norm_op, x ? &x : &d, 1, &norm, sizeof norm);
    }
    return NULL;
}

struct onnx_node *join_affine(const struct rewriter *rewriter, const struct onnx_node *last)
{
    size_t slot = is_op(last, "Mul") ? WEIGHT : BIAS;
    for (size_t side = 0; (slot == WEIGHT || is_op(last, "Add")) && side < 2; side++) {
        const struct onnx_node *norm = sole_producer(input_of(last, side), norm_op.name);
        if (!norm || norm->input_count != slot)
            continue;
        struct onnx_value *inputs[] = {input_of(norm, X), input_of(norm, WEIGHT), NULL};
        inputs[slot] = input_of(last, 1 - side);
        return replacement(rewriter, last, &norm_op, inputs, slot + 1, norm->detail,
                           sizeof(struct norm));
    }
    return NULL;
}
