/* The activations that take more than one op, or have attributes. */
#include "onnx/ops/tensor.h"

enum formula {
    PLAIN, /* the row's `unary` */
    CELU,
    ELU,
    GELU,
    HARD_SIGMOID,
    LEAKY_RELU,
    MISH,
    SELU,
    SHRINK,
    SWISH,
    THRESHOLDED_RELU,
};

/* The defaults of Selu, which the standard gives as float32. */
static const float selu_alpha = 1.67326324F;
static const float selu_gamma = 1.05070099F;

static singa_tensor *celu(singa_scope *scope, singa_tensor *x, double alpha)
{
    singa_tensor *positive = singa_gt(scope, x, NUMBER(0));
    /* An infinite slope on the branch not taken would make the gradient NaN. */
    singa_tensor *curve = singa_expm1(scope, DIV(WHERE(positive, NUMBER(0), x), NUMBER(alpha)));
    return WHERE(positive, x, MUL(curve, NUMBER(alpha)));
}

static singa_tensor *shrink(singa_scope *scope, singa_tensor *x, double edge, double bias)
{
    return WHERE(singa_lt(scope, x, NUMBER(-edge)), ADD(x, NUMBER(bias)),
                 WHERE(singa_gt(scope, x, NUMBER(edge)), SUB(x, NUMBER(bias)), NUMBER(0)));
}

static singa_tensor *swish(singa_scope *scope, singa_tensor *x, double alpha)
{
    return alpha == 1 ? singa_silu(scope, x) : MUL(x, singa_sigmoid(scope, MUL(x, NUMBER(alpha))));
}

static singa_tensor *activate(singa_scope *scope, const struct onnx_call *call, singa_tensor *x)
{
    const struct onnx_node *node = call->node;
    switch ((enum formula)node->op->variant) {
    case CELU:
        return celu(scope, x, onnx_real(node, "alpha", 1));
    case ELU:
        return singa_elu(scope, x, onnx_real(node, "alpha", 1));
    case GELU:
        return (says(call, "approximate", "tanh") ? singa_gelu_tanh : singa_gelu)(scope, x);
    case HARD_SIGMOID:
        x = MUL(x, NUMBER(onnx_real(node, "alpha", 0.2F)));
        return singa_clamp(scope, ADD(x, NUMBER(onnx_real(node, "beta", 0.5))), 0, 1);
    case LEAKY_RELU:
        return singa_leaky_relu(scope, x, onnx_real(node, "alpha", 0.01F));
    case MISH:
        return MUL(x, singa_tanh(scope, singa_softplus(scope, x)));
    case SELU:
        return MUL(singa_elu(scope, x, onnx_real(node, "alpha", selu_alpha)),
                   NUMBER(onnx_real(node, "gamma", selu_gamma)));
    case SHRINK:
        return shrink(scope, x, onnx_real(node, "lambd", 0.5), onnx_real(node, "bias", 0));
    case SWISH:
        return swish(scope, x, onnx_real(node, "alpha", 1));
    case THRESHOLDED_RELU:
        return WHERE(singa_gt(scope, x, NUMBER(onnx_real(node, "alpha", 1))), x, NUMBER(0));
    default:
        return node->op->unary(scope, x);
    }
}

/* A gated unit has a second input, which the activation multiplies. */
static singa_tensor *run_activation(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = onnx_input(call, 0);
    singa_tensor *gated = onnx_input(call, 1);
    if (gated && !same_shape(singa_tensor_shape(x), singa_tensor_shape(gated)))
        return invalid(scope, "the shapes %s and %s differ", SHAPE_TEXT(x), SHAPE_TEXT(gated));
    singa_tensor *wide =
        holds_floats(x) ? as_arithmetic(scope, x) : singa_cast(scope, x, SINGA_FLOAT64);
    singa_tensor *y = activate(scope, call, wide);
    return cast_like(scope, gated ? MUL(y, gated) : y, x);
}

static singa_tensor *run_prelu(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = onnx_input(call, 0);
    singa_tensor *slope = onnx_input(call, 1);
    /* Before opset 7 a vector holds a slope for each channel. */
    if (call->node->opset < 7 && singa_tensor_rank(slope) == 1)
        slope = aligned(scope, slope, 1, singa_tensor_rank(x));
    slope = singa_expand(scope, slope, singa_tensor_shape(x));
    singa_tensor *positive = singa_gt(scope, x, NUMBER(0));
    return WHERE(positive, x, MUL(WHERE(positive, NUMBER(0), x), slope));
}

static const struct onnx_rule alpha[] = {{"alpha", ONNX_REAL}, {0}};
static const struct onnx_rule approximate[] = {{"approximate", ONNX_TEXT, "none|tanh"}, {0}};

const struct onnx_op onnx_activation_ops[] = {
    {"Celu", run_activation, "x", .since = 12, .rules = alpha, .variant = CELU},
    {"Elu", run_activation, "x", .rules = alpha, .variant = ELU},
    {"GeGLU", run_activation, "xx", .since = 29, .rules = approximate, .variant = GELU},
    {"Gelu", run_activation, "x", .since = 20, .rules = approximate, .variant = GELU},
    {"HardSigmoid", run_activation, "x",
     .rules = ONNX_RULES({"alpha", ONNX_REAL}, {"beta", ONNX_REAL}), .variant = HARD_SIGMOID},
    {"HardSwish", run_activation, "x", .since = 14, .unary = singa_hard_swish},
    {"LeakyRelu", run_activation, "x", .rules = alpha, .variant = LEAKY_RELU},
    {"Mish", run_activation, "x", .since = 18, .variant = MISH},
    {"PRelu", run_prelu, "xw"},
    {"Selu", run_activation, "x", .rules = ONNX_RULES({"alpha", ONNX_REAL}, {"gamma", ONNX_REAL}),
     .variant = SELU},
    {"Shrink", run_activation, "x", .since = 9,
     .rules = ONNX_RULES({"lambd", ONNX_REAL}, {"bias", ONNX_REAL}), .variant = SHRINK},
    {"Softplus", run_activation, "p", .unary = singa_softplus},
    {"Softsign", run_activation, "x", .unary = singa_softsign},
    {"SwiGLU", run_activation, "xx", .since = 28, .rules = alpha, .variant = SWISH},
    {"Swish", run_activation, "x", .since = 24, .rules = alpha, .variant = SWISH},
    {"ThresholdedRelu", run_activation, "x", .since = 10, .rules = alpha,
     .variant = THRESHOLDED_RELU},
    {0},
};
