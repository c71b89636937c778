/* Products of matrices. */
#include "onnx/ops/network.h"

static singa_tensor *run_matmul(singa_scope *scope, struct onnx_call *call)
{
    return singa_matmul(scope, float_input(call, 0), float_input(call, 1));
}

static singa_tensor *scaled(singa_scope *scope, singa_tensor *x, double factor)
{
    return factor == 1 ? x : MUL(x, NUMBER(factor));
}

/* alpha a b + beta c */
static singa_tensor *run_gemm(singa_scope *scope, struct onnx_call *call)
{
    const struct onnx_node *node = call->node;
    double alpha = onnx_real(node, "alpha", 1);
    double beta = onnx_real(node, "beta", 1);
    singa_tensor *a = float_input(call, 0);
    singa_tensor *b = float_input(call, 1);
    singa_tensor *c = beta != 0 ? float_input(call, 2) : NULL;
    if (node->opset < 29)
        require_rank(scope, a, "A", 2, 2);
    require_rank(scope, b, "B", 2, 2);
    if (onnx_integer(node, "transA", 0) && singa_tensor_rank(a) > 1)
        a = singa_transpose(scope, a, -2, -1);
    if (!onnx_integer(node, "transB", 0))
        b = singa_transpose(scope, b, 0, 1);

    if (alpha == 1 && c && same_shape(singa_tensor_shape(c), SINGA_SHAPE(singa_tensor_size(b, 0))))
        return singa_linear(scope, a, b, scaled(scope, c, beta));
    singa_tensor *y = scaled(scope, singa_linear(scope, a, b, NULL), alpha);
    return c ? ADD(y, singa_expand(scope, scaled(scope, c, beta), singa_tensor_shape(y))) : y;
}

/* y[m, s] = x[m] weights[groups[m, s]] + bias[groups[m, s]]. Every group multiplies every row: that
 * keeps the shapes free of the data, and copies no weights. */
static singa_tensor *run_grouped_matmul(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = float_input(call, 0);
    singa_tensor *weights = float_input(call, 1);
    singa_tensor *groups = onnx_input(call, 2);
    singa_tensor *bias = float_input(call, 3);
    require_rank(scope, x, "the input", 2, 2);
    require_rank(scope, weights, "the weights", 3, 3);
    int64_t rows = singa_tensor_size(x, 0);
    int64_t choices = singa_tensor_size(groups, 1);
    require_shape(scope, groups, "group_indices", SINGA_SHAPE(rows, choices));
    if (onnx_integer(call->node, "transB", 0))
        weights = singa_transpose(scope, weights, 1, 2);
    int64_t columns = singa_tensor_size(weights, 2);
    require_shape(scope, bias, "the bias", SINGA_SHAPE(singa_tensor_size(weights, 0), columns));

    singa_tensor *products = singa_transpose(scope, singa_matmul(scope, x, weights), 0, 1);
    groups =
        singa_expand(scope, singa_unsqueeze(scope, groups, 2), SINGA_SHAPE(rows, choices, columns));
    return singa_gather(scope, bias ? ADD(products, bias) : products, 1, groups);
}

static const struct onnx_rule gemm_rules[] = {
    {.name = "alpha", .kind = ONNX_REAL},
    {.name = "beta", .kind = ONNX_REAL},
    {.name = "broadcast", .kind = ONNX_INTEGER, .until = 6},
    {.name = "transA", .kind = ONNX_INTEGER},
    {.name = "transB", .kind = ONNX_INTEGER},
    {0},
};

const struct onnx_op onnx_product_ops[] = {
    {.name = "Gemm", .run = run_gemm, .inputs = "wwW", .rules = gemm_rules, .limits = "integers"},
    {.name = "GroupedMatMul",
     .run = run_grouped_matmul,
     .inputs = "wwxW",
     .since = 29,
     .rules = ONNX_RULES({.name = "transB", .kind = ONNX_INTEGER})},
    {.name = "MatMul", .run = run_matmul, .inputs = "ww", .limits = "integers"},
    {0},
};
