/* The tables of the elementwise, reducing and arranging ops. */
#include "onnx/op.h"

static singa_tensor *run_unary(singa_scope *scope, struct onnx_call *call)
{
    return call->node->op->unary(scope, onnx_input(call, 0));
}

static singa_tensor *run_binary(singa_scope *scope, struct onnx_call *call)
{
    return call->node->op->binary(scope, onnx_input(call, 0), onnx_input(call, 1));
}

static singa_tensor *run_concat(singa_scope *scope, struct onnx_call *call)
{
    int rank = singa_tensor_rank(onnx_input(call, 0));
    int axis = onnx_axis(scope, onnx_integer(call->node, "axis", 0), rank);
    return singa_concat(scope, onnx_inputs(call), call->node->input_count, axis);
}

static const struct onnx_op rows[] = {
    {"Relu", run_unary, "x", .unary = singa_relu},
    {"Add", run_binary, "aa", .since = 7, .binary = singa_add},
    {"Concat", run_concat, "p*", .rules = ONNX_RULES({"axis", ONNX_INTEGER, .is_required = true})},
    {0},
};

const struct onnx_op *const onnx_tensor_tables[] = {rows, NULL};
