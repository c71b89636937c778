/* What follows a product and can be part of it: a bias, or a batch norm with fixed statistics. */
#include "onnx/rewrite/rewrite.h"

/* ---- MatMul and Add ---- */

static singa_tensor *run_linear(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *weight = singa_transpose(scope, onnx_input(call, 1), 0, 1);
    return singa_linear(scope, onnx_input(call, 0), weight, onnx_input(call, 2));
}

static const struct onnx_op linear = {"MatMul and Add", run_linear, "www"};

/* Whether the model holds the value, as a vector of that size and of the weight's type. */
static bool is_vector_for(const struct onnx_value *value, const struct onnx_value *weight, int axis)
{
    return value && value->tensor &&
           singa_tensor_dtype(value->tensor) == singa_tensor_dtype(weight->tensor) &&
           same_shape(singa_tensor_shape(value->tensor),
                      SINGA_SHAPE(singa_tensor_size(weight->tensor, axis)));
}

struct onnx_node *join_bias(const struct rewriter *rewriter, const struct onnx_node *last)
{
    for (size_t side = 0; is_op(last, "Add") && side < 2; side++) {
        const struct onnx_node *product = sole_producer(input_of(last, side), "MatMul");
        struct onnx_value *weight = input_of(product, 1);
        struct onnx_value *inputs[] = {input_of(product, 0), weight, input_of(last, 1 - side)};
        if (weight && singa_tensor_rank(weight->tensor) == 2 && is_vector_for(inputs[2], weight, 1))
            return replacement(rewriter, last, &linear, inputs, COUNT_OF(inputs), NULL, 0);
    }
    return NULL;
}

/* ---- Conv and BatchNormalization ---- */

enum { X, SCALE, SHIFT, MEAN, VARIANCE };

static bool is_constant_vector_for(const struct onnx_value *value, const struct onnx_value *weight)
{
    return is_vector_for(value, weight, 0) && value->source == ONNX_CONSTANT;
}

static bool can_fold(const struct onnx_node *norm, const struct onnx_node *conv)
{
    const struct onnx_value *weight = input_of(conv, 1);
    const struct onnx_value *bias = input_of(conv, 2);
    if (!weight || weight->source != ONNX_CONSTANT ||
        (bias && !is_constant_vector_for(bias, weight)))
        return false;
    for (size_t slot = SCALE; slot <= VARIANCE; slot++)
        if (!is_constant_vector_for(input_of(norm, slot), weight))
            return false;
    /* A 16-bit weight would be rounded a second time. */
    singa_dtype dtype = singa_tensor_dtype(weight->tensor);
    return (dtype == SINGA_FLOAT32 || dtype == SINGA_FLOAT64) && onnx_integer(norm, "spatial", 1) &&
           !onnx_integer(norm, "training_mode", 0) &&
           onnx_integer(norm, "is_test", norm->opset > 6);
}

struct onnx_node *fold_batch_norm(const struct rewriter *rewriter, const struct onnx_node *last)
{
    const struct onnx_node *conv = sole_producer(input_of(last, X), "Conv");
    if (!rewriter->for_inference || !is_op(last, "BatchNormalization") || !can_fold(last, conv))
        return NULL;
    singa_scope *scope = rewriter->scope;
    struct onnx_value *const *norm = last->inputs;
    const struct onnx_value *weight = conv->inputs[1];
    const struct onnx_value *bias = input_of(conv, 2);

    singa_tensor *epsilon = singa_scalar(scope, onnx_real(last, "epsilon", 1e-5F));
    singa_tensor *deviation = singa_sqrt(scope, singa_add(scope, norm[VARIANCE]->tensor, epsilon));
    singa_tensor *factor = singa_div(scope, norm[SCALE]->tensor, deviation);
    singa_tensor *centre =
        singa_sub(scope, bias ? bias->tensor : singa_scalar(scope, 0), norm[MEAN]->tensor);
    singa_tensor *new_bias =
        singa_add(scope, singa_mul(scope, centre, factor), norm[SHIFT]->tensor);
    for (int axis = 1; axis < singa_tensor_rank(weight->tensor); axis++)
        factor = singa_unsqueeze(scope, factor, -1);
    singa_tensor *new_weight = singa_mul(scope, weight->tensor, factor);
    if (failed(scope))
        return NULL;

    struct onnx_value *inputs[] = {
        conv->inputs[X], onnx_add_constant(scope, rewriter->model, weight->name, new_weight),
        onnx_add_constant(scope, rewriter->model, norm[SHIFT]->name, new_bias)};
    struct onnx_node *node =
        replacement(rewriter, last, conv->op, inputs, COUNT_OF(inputs), NULL, 0);
    if (node) {
        node->name = conv->name;
        node->opset = conv->opset;
        node->attributes = conv->attributes;
        node->attribute_count = conv->attribute_count;
    }
    return node;
}
