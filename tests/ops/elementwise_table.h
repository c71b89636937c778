/* The elementwise functions of <singa/ops.h>, each with the pointwise function that defines it. */
#ifndef SINGA_TESTS_ELEMENTWISE_TABLE_H
#define SINGA_TESTS_ELEMENTWISE_TABLE_H

#include <singa/ops.h>
#include <singa/opset.h>

/* The dtype of the result, for operands that are not floats. */
typedef enum result_kind { SAME, FLOATING, TRUTH } result_kind;

/* Operands from `low` to `high` are inside the function's domain, and far from its poles. */
static const struct {
    singa_tensor *(*call)(singa_scope *scope, singa_tensor *x);
    singa_function function;
    result_kind kind;
    double low;
    double high;
} unary_functions[] = {
    {singa_neg, SINGA_FN_NEG, SAME, -3, 3},
    {singa_abs, SINGA_FN_ABS, SAME, -3, 3},
    {singa_sign, SINGA_FN_SIGN, SAME, -3, 3},
    {singa_floor, SINGA_FN_FLOOR, SAME, -3, 3},
    {singa_ceil, SINGA_FN_CEIL, SAME, -3, 3},
    {singa_round, SINGA_FN_ROUND, SAME, -3, 3},
    {singa_trunc, SINGA_FN_TRUNC, SAME, -3, 3},
    {singa_relu, SINGA_FN_RELU, SAME, -3, 3},
    {singa_exp, SINGA_FN_EXP, FLOATING, -3, 3},
    {singa_expm1, SINGA_FN_EXPM1, FLOATING, -3, 3},
    {singa_log, SINGA_FN_LOG, FLOATING, 0.2, 4},
    {singa_log1p, SINGA_FN_LOG1P, FLOATING, -0.8, 4},
    {singa_sqrt, SINGA_FN_SQRT, FLOATING, 0.2, 4},
    {singa_rsqrt, SINGA_FN_RSQRT, FLOATING, 0.2, 4},
    {singa_reciprocal, SINGA_FN_RECIPROCAL, FLOATING, -4, -0.2},
    {singa_erf, SINGA_FN_ERF, FLOATING, -3, 3},
    {singa_sin, SINGA_FN_SIN, FLOATING, -4, 4},
    {singa_cos, SINGA_FN_COS, FLOATING, -4, 4},
    {singa_tan, SINGA_FN_TAN, FLOATING, -1.3, 1.3},
    {singa_asin, SINGA_FN_ASIN, FLOATING, -0.9, 0.9},
    {singa_acos, SINGA_FN_ACOS, FLOATING, -0.9, 0.9},
    {singa_atan, SINGA_FN_ATAN, FLOATING, -3, 3},
    {singa_sinh, SINGA_FN_SINH, FLOATING, -3, 3},
    {singa_cosh, SINGA_FN_COSH, FLOATING, -3, 3},
    {singa_tanh, SINGA_FN_TANH, FLOATING, -3, 3},
    {singa_asinh, SINGA_FN_ASINH, FLOATING, -3, 3},
    {singa_acosh, SINGA_FN_ACOSH, FLOATING, 1.1, 4},
    {singa_atanh, SINGA_FN_ATANH, FLOATING, -0.9, 0.9},
    {singa_sigmoid, SINGA_FN_SIGMOID, FLOATING, -5, 5},
    {singa_silu, SINGA_FN_SILU, FLOATING, -5, 5},
    {singa_gelu, SINGA_FN_GELU, FLOATING, -4, 4},
    {singa_gelu_tanh, SINGA_FN_GELU_TANH, FLOATING, -4, 4},
    {singa_logical_not, SINGA_FN_NOT, TRUTH, -1, 1},
};

static const struct {
    singa_tensor *(*call)(singa_scope *scope, singa_tensor *a, singa_tensor *b);
    singa_function function;
    result_kind kind;
    double low;
    double high;
    bool swapped; /* the function takes b first */
} binary_functions[] = {
    {singa_add, SINGA_FN_ADD, SAME, -3, 3, false},
    {singa_sub, SINGA_FN_SUB, SAME, -3, 3, false},
    {singa_mul, SINGA_FN_MUL, SAME, -3, 3, false},
    {singa_div, SINGA_FN_DIV, FLOATING, 0.3, 4, false},
    {singa_fmod, SINGA_FN_FMOD, SAME, 0.3, 4, false},
    {singa_pow, SINGA_FN_POW, SAME, 0.3, 3, false},
    {singa_minimum, SINGA_FN_MIN, SAME, -3, 3, false},
    {singa_maximum, SINGA_FN_MAX, SAME, -3, 3, false},
    {singa_eq, SINGA_FN_EQ, TRUTH, -2, 2, false},
    {singa_ne, SINGA_FN_NE, TRUTH, -2, 2, false},
    {singa_lt, SINGA_FN_LT, TRUTH, -2, 2, false},
    {singa_le, SINGA_FN_LE, TRUTH, -2, 2, false},
    {singa_gt, SINGA_FN_LT, TRUTH, -2, 2, true},
    {singa_ge, SINGA_FN_LE, TRUTH, -2, 2, true},
    {singa_logical_and, SINGA_FN_AND, TRUTH, -1, 1, false},
    {singa_logical_or, SINGA_FN_OR, TRUTH, -1, 1, false},
    {singa_logical_xor, SINGA_FN_XOR, TRUTH, -1, 1, false},
};

#endif
