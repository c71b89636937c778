/* Arithmetic, comparisons, logic and casts. */
#include "onnx/ops/tensor.h"

static singa_tensor *run_unary(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = onnx_input(call, 0);
    singa_tensor *y = call->node->op->unary(scope, x);
    /* Erf takes integers too, and gives them back. */
    return holds_floats(y) ? cast_like(scope, y, x) : y;
}

static singa_tensor *run_is_infinite(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = onnx_input(call, 0);
    /* Nothing equals NaN. */
    double low = onnx_integer(call->node, "detect_negative", 1) ? -INFINITY : NAN;
    double high = onnx_integer(call->node, "detect_positive", 1) ? INFINITY : NAN;
    return singa_logical_or(scope, singa_eq(scope, x, NUMBER(low)),
                            singa_eq(scope, x, NUMBER(high)));
}

/* Before opset 7 only the second operand broadcasts, and `axis` says where it starts. */
static const struct onnx_rule legacy[] = {
    {FLAG("broadcast"), .until = 6}, {"axis", ONNX_INTEGER, .until = 6}, {0}};

static singa_tensor *second_operand(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *b = onnx_input(call, 1);
    if (!onnx_integer(call->node, "broadcast", 0) || !onnx_attribute(call->node, "axis") ||
        singa_tensor_count(b) == 1)
        return b;
    singa_tensor *a = onnx_input(call, 0);
    int axis = axis_of(call, a, 0);
    if (axis + singa_tensor_rank(b) > singa_tensor_rank(a))
        return invalid(scope, "%s does not fit in %s from axis %d", SHAPE_TEXT(b), SHAPE_TEXT(a),
                       axis);
    return aligned(scope, b, axis, singa_tensor_rank(a));
}

static singa_tensor *run_binary(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *a = onnx_input(call, 0);
    return call->node->op->binary(scope, a, second_operand(scope, call));
}

static singa_tensor *divide(singa_scope *scope, singa_tensor *a, singa_tensor *b)
{
    return holds_floats(a) || holds_floats(b) ? DIV(a, b) : truncated_quotient(scope, a, b);
}

static singa_tensor *run_modulo(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *a = onnx_input(call, 0);
    singa_tensor *b = onnx_input(call, 1);
    if (onnx_integer(call->node, "fmod", 0))
        return singa_fmod(scope, a, b);
    singa_tensor *rest = singa_remainder(scope, a, b);
    if (!holds_floats(rest))
        return rest;
    /* Even a zero has the divisor's sign. Adding 0 makes either zero positive. */
    singa_tensor *sign = singa_sign(scope, b);
    return MUL(ADD(MUL(rest, sign), NUMBER(0)), sign);
}

/* The operands may differ in type, and the result has the base's. */
static singa_tensor *run_power(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = onnx_input(call, 0);
    singa_tensor *exponent = second_operand(scope, call);
    singa_dtype dtype = singa_dtype_arithmetic(singa_tensor_dtype(x));
    if (singa_tensor_dtype(exponent) == SINGA_FLOAT64 ||
        (holds_floats(exponent) && !holds_floats(x)))
        dtype = SINGA_FLOAT64;
    singa_tensor *base = singa_cast(scope, x, dtype);

    /* The squares of norms and the cubes of GELU are far cheaper as products. */
    bool is_number = onnx_is_known(call, 1) && singa_tensor_count(exponent) == 1 &&
                     singa_tensor_rank(exponent) <= singa_tensor_rank(x);
    double number = is_number ? onnx_input_real(call, 1, 0) : 0;
    if (number == 2)
        return cast_like(scope, MUL(base, base), x);
    if (number == 3)
        return cast_like(scope, MUL(MUL(base, base), base), x);
    return cast_like(scope, singa_pow(scope, base, singa_cast(scope, exponent, dtype)), x);
}

static singa_tensor *fold_inputs(singa_scope *scope, struct onnx_call *call, singa_tensor *y)
{
    for (size_t index = 1; index < call->node->input_count; index++)
        y = call->node->op->binary(scope, y, onnx_input(call, index));
    return y;
}

static singa_tensor *run_fold(singa_scope *scope, struct onnx_call *call)
{
    return fold_inputs(scope, call, onnx_input(call, 0));
}

static singa_tensor *add_widely(singa_scope *scope, singa_tensor *a, singa_tensor *b)
{
    return ADD(as_arithmetic(scope, a), as_arithmetic(scope, b));
}

static singa_tensor *run_mean(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *first = onnx_input(call, 0);
    singa_tensor *sum = fold_inputs(scope, call, first);
    return cast_like(scope, DIV(sum, NUMBER(call->node->input_count)), first);
}

/* An attribute before opset 11, and an input from then on. NULL for none. */
static singa_tensor *bound(singa_scope *scope, struct onnx_call *call, const char *name,
                           size_t input)
{
    if (onnx_has_input(call, input))
        return singa_reshape(scope, onnx_input(call, input), SINGA_SCALAR_SHAPE);
    return onnx_attribute(call->node, name) ? NUMBER(onnx_real(call->node, name, 0)) : NULL;
}

/* As in PyTorch, the gradient passes at the bounds themselves. */
static singa_tensor *run_clip(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = onnx_input(call, 0);
    singa_tensor *low = bound(scope, call, "min", 1);
    singa_tensor *high = bound(scope, call, "max", 2);
    if (low)
        x = WHERE(singa_lt(scope, x, low), low, x);
    return high ? WHERE(singa_gt(scope, x, high), high, x) : x;
}

static singa_tensor *run_where(singa_scope *scope, struct onnx_call *call)
{
    return WHERE(onnx_input(call, 0), onnx_input(call, 1), onnx_input(call, 2));
}

static singa_tensor *run_cast(singa_scope *scope, struct onnx_call *call)
{
    return singa_cast(scope, onnx_input(call, 0), onnx_dtype(call->node, "to", SINGA_FLOAT32));
}

static singa_tensor *run_cast_like(singa_scope *scope, struct onnx_call *call)
{
    return cast_like(scope, onnx_input(call, 0), onnx_input(call, 1));
}

/* All but the first concern only 8-bit floats, which import refuses. */
static const struct onnx_rule cast_rules[] = {
    {"to", ONNX_INTEGER, .is_required = true, .is_type = true},
    {FLAG("saturate"), .since = 19},
    {"round_mode", ONNX_TEXT, "up|down|nearest", .since = 24},
    {0}};

/* What is taken away, or divides, is a statistic or a scale, so it is not trained. */
const struct onnx_op onnx_elementwise_ops[] = {
    {"Abs", run_unary, "p", .unary = singa_abs},
    {"Acos", run_unary, "x", .since = 7, .unary = singa_acos},
    {"Acosh", run_unary, "x", .since = 9, .unary = singa_acosh},
    {"Asin", run_unary, "x", .since = 7, .unary = singa_asin},
    {"Asinh", run_unary, "x", .since = 9, .unary = singa_asinh},
    {"Atan", run_unary, "x", .since = 7, .unary = singa_atan},
    {"Atanh", run_unary, "x", .since = 9, .unary = singa_atanh},
    {"Ceil", run_unary, "x", .unary = singa_ceil},
    {"Cos", run_unary, "x", .since = 7, .unary = singa_cos},
    {"Cosh", run_unary, "x", .since = 9, .unary = singa_cosh},
    {"Erf", run_unary, "x", .since = 9, .unary = singa_erf},
    {"Exp", run_unary, "p", .unary = singa_exp},
    {"Expm1", run_unary, "x", .since = 29, .unary = singa_expm1},
    {"Floor", run_unary, "x", .unary = singa_floor},
    {"IsNaN", run_unary, "x", .since = 9, .unary = singa_isnan},
    {"Log", run_unary, "x", .unary = singa_log},
    {"Log1p", run_unary, "x", .since = 29, .unary = singa_log1p},
    {"Neg", run_unary, "p", .unary = singa_neg},
    {"Not", run_unary, "x", .unary = singa_logical_not},
    {"Reciprocal", run_unary, "x", .unary = singa_reciprocal},
    {"Relu", run_unary, "p", .unary = singa_relu},
    {"Round", run_unary, "x", .since = 11, .unary = singa_round},
    {"Sigmoid", run_unary, "p", .unary = singa_sigmoid},
    {"Sign", run_unary, "x", .since = 9, .unary = singa_sign},
    {"Sin", run_unary, "x", .since = 7, .unary = singa_sin},
    {"Sinh", run_unary, "x", .since = 9, .unary = singa_sinh},
    {"Sqrt", run_unary, "x", .unary = singa_sqrt},
    {"Tan", run_unary, "x", .since = 7, .unary = singa_tan},
    {"Tanh", run_unary, "p", .unary = singa_tanh},
    {"IsInf", run_is_infinite, "x", .since = 10,
     .rules = ONNX_RULES({FLAG("detect_negative")}, {FLAG("detect_positive")})},

    {"Add", run_binary, "aa", .rules = legacy, .binary = singa_add},
    {"Sub", run_binary, "ax", .rules = legacy, .binary = singa_sub},
    {"Mul", run_binary, "aa", .rules = legacy, .binary = singa_mul},
    {"Div", run_binary, "ax", .rules = legacy, .binary = divide},
    {"Pow", run_power, "xx", .rules = legacy},
    {"Mod", run_modulo, "xx", .since = 10, .rules = ONNX_RULES({FLAG("fmod")})},
    {"And", run_binary, "xx", .rules = legacy, .binary = singa_logical_and},
    {"Or", run_binary, "xx", .rules = legacy, .binary = singa_logical_or},
    {"Xor", run_binary, "xx", .rules = legacy, .binary = singa_logical_xor},
    {"Equal", run_binary, "xx", .rules = legacy, .binary = singa_eq},
    {"Greater", run_binary, "xx", .rules = legacy, .binary = singa_gt},
    {"Less", run_binary, "xx", .rules = legacy, .binary = singa_lt},
    {"GreaterOrEqual", run_binary, "xx", .since = 12, .binary = singa_ge},
    {"LessOrEqual", run_binary, "xx", .since = 12, .binary = singa_le},

    {"Max", run_fold, "x*", .binary = singa_maximum},
    {"Min", run_fold, "x*", .binary = singa_minimum},
    {"Sum", run_fold, "a*", .binary = singa_add},
    {"Mean", run_mean, "a*", .binary = add_widely},

    {"Clip", run_clip, "x", .until = 10,
     .rules = ONNX_RULES({"min", ONNX_REAL}, {"max", ONNX_REAL})},
    {"Clip", run_clip, "xXX", .since = 11},
    {"Where", run_where, "xaa", .since = 9},
    {"Cast", run_cast, "p", .rules = cast_rules},
    {"CastLike", run_cast_like, "px", .since = 15, .rules = cast_rules + 1},
    {0},
};
