/* Tensors from shapes and numbers, and from the scope's random stream. */
#include "onnx/ops/tensor.h"

/* A view of one element. */
static singa_tensor *run_fill(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *value = onnx_tensor_attribute(call, "value");
    value = value ? singa_reshape(scope, value, SINGA_SCALAR_SHAPE)
                  : singa_zeros(scope, SINGA_FLOAT32, SINGA_SCALAR_SHAPE);
    return singa_expand(scope, value, onnx_shape(scope, onnx_input_integers(call, 0)));
}

/* Exact, where singa_arange would round to a double. */
static singa_tensor *integer_range(singa_scope *scope, int64_t start, int64_t stop, int64_t step)
{
    if (step == 0)
        return invalid(scope, "the step is 0");
    uint64_t count = 0;
    if (step > 0 && stop > start)
        count = ((uint64_t)stop - (uint64_t)start - 1) / (uint64_t)step + 1;
    if (step < 0 && stop < start)
        count = ((uint64_t)start - (uint64_t)stop - 1) / -(uint64_t)step + 1;
    singa_tensor *y = singa_arange(scope, SINGA_INT64, 0, (double)count, 1);
    if (step != 1)
        y = MUL(y, singa_tensor_from(scope, SINGA_INT64, SINGA_SCALAR_SHAPE, &step));
    if (start != 0)
        y = ADD(y, singa_tensor_from(scope, SINGA_INT64, SINGA_SCALAR_SHAPE, &start));
    return y;
}

static singa_tensor *run_range(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *start = onnx_input(call, 0);
    if (holds_floats(start))
        return singa_arange(scope, singa_tensor_dtype(start), onnx_input_real(call, 0, 0),
                            onnx_input_real(call, 1, 0), onnx_input_real(call, 2, 1));
    singa_tensor *y = integer_range(scope, onnx_input_integer(call, 0, 0),
                                    onnx_input_integer(call, 1, 0), onnx_input_integer(call, 2, 1));
    return cast_like(scope, y, start);
}

/* The attribute, or else that of the first input, or else float32. */
static singa_dtype chosen_dtype(struct onnx_call *call)
{
    return onnx_dtype(call->node, "dtype", singa_tensor_dtype(onnx_input(call, 0)));
}

static singa_tensor *run_eye(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = onnx_input(call, 0);
    if (singa_tensor_rank(x) != 2)
        return invalid(scope, "%s is not a matrix", SHAPE_TEXT(x));
    singa_tensor *rows = aligned(scope, counting(scope, singa_tensor_size(x, 0)), 0, 2);
    singa_tensor *diagonals = SUB(counting(scope, singa_tensor_size(x, 1)), rows);
    singa_tensor *ones = singa_eq(scope, diagonals, NUMBER(onnx_integer(call->node, "k", 0)));
    return singa_cast(scope, ones, chosen_dtype(call));
}

/* A label that is no class turns nothing on. */
static singa_tensor *run_one_hot(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *labels = singa_cast(scope, onnx_input(call, 0), SINGA_INT64);
    int64_t classes = onnx_input_integer(call, 1, 0);
    singa_tensor *values = singa_flatten(scope, onnx_input(call, 2), 0);
    if (classes < 1 || singa_tensor_count(values) != 2)
        return invalid(scope, "it needs a positive depth and two values, not %" PRId64 " and %s",
                       classes, SHAPE_TEXT(values));
    int rank = singa_tensor_rank(labels) + 1;
    int axis = onnx_axis(scope, onnx_integer(call->node, "axis", -1), rank);
    if (call->node->opset >= 11)
        labels = from_start(scope, labels, classes);
    singa_tensor *is_on = singa_eq(scope, singa_unsqueeze(scope, labels, axis),
                                   aligned(scope, counting(scope, classes), axis, rank));
    return WHERE(is_on, singa_select(scope, values, 0, 1), singa_select(scope, values, 0, 0));
}

/* ---- Random. No rule has `seed`: a node's own stream would not be recorded or checkpointed ----
 */

static singa_shape random_shape(singa_scope *scope, struct onnx_call *call)
{
    if (onnx_has_input(call, 0))
        return singa_tensor_shape(onnx_input(call, 0));
    return onnx_shape(scope, onnx_integers(call->node, "shape"));
}

static singa_tensor *run_normal(singa_scope *scope, struct onnx_call *call)
{
    return singa_normal(scope, chosen_dtype(call), random_shape(scope, call),
                        onnx_real(call->node, "mean", 0), onnx_real(call->node, "scale", 1));
}

static singa_tensor *run_uniform(singa_scope *scope, struct onnx_call *call)
{
    return singa_uniform(scope, chosen_dtype(call), random_shape(scope, call),
                         onnx_real(call->node, "low", 0), onnx_real(call->node, "high", 1));
}

static singa_tensor *run_bernoulli(singa_scope *scope, struct onnx_call *call)
{
    return singa_cast(scope, singa_bernoulli(scope, onnx_input(call, 0)), chosen_dtype(call));
}

/* With Gumbel noise added, the largest logit is a sample of their softmax. */
static singa_tensor *run_multinomial(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *logits = onnx_input(call, 0);
    if (singa_tensor_rank(logits) != 2)
        return invalid(scope, "the logits %s are not [batch, classes]", SHAPE_TEXT(logits));
    singa_shape shape =
        SINGA_SHAPE(singa_tensor_size(logits, 0), onnx_integer(call->node, "sample_size", 1),
                    singa_tensor_size(logits, 1));
    /* Clear of 0 and 1, where the noise would be infinite. */
    singa_tensor *unit = singa_uniform(scope, SINGA_FLOAT32, shape, 0x1p-25, 1);
    singa_tensor *noise = singa_log(scope, singa_neg(scope, singa_log(scope, unit)));
    singa_tensor *scores = SUB(singa_unsqueeze(scope, logits, 1), noise);
    return singa_cast(scope, singa_argmax(scope, scores, 2, false),
                      onnx_dtype(call->node, "dtype", SINGA_INT32));
}

#define DTYPE_RULE "dtype", ONNX_INTEGER, .is_type = true
#define SHAPE_RULE "shape", ONNX_INTEGERS, .is_required = true

static const struct onnx_rule normal_rules[] = {
    {SHAPE_RULE}, {DTYPE_RULE}, {"mean", ONNX_REAL}, {"scale", ONNX_REAL}, {0}};
static const struct onnx_rule uniform_rules[] = {
    {SHAPE_RULE}, {DTYPE_RULE}, {"low", ONNX_REAL}, {"high", ONNX_REAL}, {0}};

#define RANDOM .limits = "a `seed`", .is_random = true

const struct onnx_op onnx_creating_ops[] = {
    {"ConstantOfShape", run_fill, "x", .since = 9, .rules = ONNX_RULES({"value", ONNX_TENSOR})},
    {"EyeLike", run_eye, "x", .since = 9, .rules = ONNX_RULES({DTYPE_RULE}, {"k", ONNX_INTEGER})},
    {"OneHot", run_one_hot, "xxx", .since = 9, .rules = ONNX_RULES({"axis", ONNX_INTEGER})},
    {"Range", run_range, "xxx", .since = 11,
     .rules = ONNX_RULES({"stash_type", ONNX_INTEGER, "1|11", .since = 27})},

    {"Bernoulli", run_bernoulli, "x", .since = 15, .rules = ONNX_RULES({DTYPE_RULE}), RANDOM},
    {"Multinomial", run_multinomial, "x", .since = 7,
     .rules = ONNX_RULES({DTYPE_RULE}, {"sample_size", ONNX_INTEGER}), RANDOM},
    {"RandomNormal", run_normal, "", .rules = normal_rules, RANDOM},
    {"RandomNormalLike", run_normal, "x", .rules = normal_rules + 1, RANDOM},
    {"RandomUniform", run_uniform, "", .rules = uniform_rules, RANDOM},
    {"RandomUniformLike", run_uniform, "x", .rules = uniform_rules + 1, RANDOM},
    {0},
};
