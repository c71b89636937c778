/* Einsum and determinants. */
#include "onnx/ops/tensor.h"

/* Choosing an order of products takes time that grows with the fourth power of their number. */
enum { MOST_FACTORS = 64 };

static void check_einsum(struct onnx_problems *problems, const struct onnx_node *node)
{
    if (node->input_count > MOST_FACTORS)
        onnx_refuse(problems, node, "more than %d operands", MOST_FACTORS);
}

static singa_tensor *run_einsum(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *first = onnx_input(call, 0);
    singa_tensor *y = singa_einsum(scope, onnx_text(call->node, "equation", ""), onnx_inputs(call),
                                   call->node->input_count);
    return holds_floats(y) ? y : cast_like(scope, y, first);
}

/* One step of Gaussian elimination with partial pivoting, on matrices [batch, n, n]. Returns what
 * remains, [batch, n - 1, n - 1], and gives the determinant's factor [batch, 1, 1]. */
static singa_tensor *eliminate(singa_scope *scope, singa_tensor *matrices, singa_tensor **factor)
{
    int64_t batch = singa_tensor_size(matrices, 0);
    int64_t size = singa_tensor_size(matrices, 1);
    singa_tensor *sizes = singa_abs(scope, singa_slice(scope, matrices, 2, 0, 1, 1));
    singa_tensor *best = singa_argmax(scope, sizes, 1, true);
    singa_tensor *rows = aligned(scope, counting(scope, size), 1, 3);
    singa_tensor *swapped = WHERE(singa_eq(scope, rows, NUMBER(0)), best,
                                  WHERE(singa_eq(scope, rows, best), NUMBER(0), rows));
    matrices = singa_gather(scope, matrices, 1,
                            singa_expand(scope, swapped, SINGA_SHAPE(batch, size, size)));

    singa_tensor *top = singa_slice(scope, matrices, 1, 0, 1, 1);
    singa_tensor *below = singa_slice(scope, matrices, 1, 1, size, 1);
    singa_tensor *pivot = singa_slice(scope, top, 2, 0, 1, 1);
    *factor = WHERE(singa_eq(scope, best, NUMBER(0)), pivot, singa_neg(scope, pivot));
    /* Under a pivot of 0 there are only zeros, and nothing to take away. */
    singa_tensor *multiples = DIV(singa_slice(scope, below, 2, 0, 1, 1),
                                  WHERE(singa_eq(scope, pivot, NUMBER(0)), NUMBER(1), pivot));
    return singa_slice(scope, SUB(below, MUL(multiples, top)), 2, 1, size, 1);
}

static singa_tensor *run_determinant(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = onnx_input(call, 0);
    singa_shape shape = singa_tensor_shape(x);
    int64_t size = singa_tensor_size(x, -1);
    if (shape.rank < 2 || singa_tensor_size(x, -2) != size || !holds_floats(x))
        return invalid(scope, "%s holds no square matrices of floats", SHAPE_TEXT(x));
    shape.rank -= 2;
    int64_t batch = cells_between(x, 0, shape.rank);
    singa_tensor *rest =
        singa_reshape(scope, as_arithmetic(scope, x), SINGA_SHAPE(batch, size, size));
    singa_tensor *y = singa_full(scope, singa_tensor_dtype(rest), SINGA_SHAPE(batch, 1, 1), 1);

    singa_mark mark = singa_scope_mark(scope);
    while (rest && singa_tensor_count(rest) > 0) {
        singa_tensor *factor;
        rest = eliminate(scope, rest, &factor);
        /* Only these two outlive the step, so that memory does not grow with n^3. */
        singa_tensor *product = singa_retain(MUL(y, factor));
        rest = singa_scope_unwind(scope, mark, rest);
        y = singa_scope_hold(scope, product);
        singa_release(product);
    }
    return cast_like(scope, singa_reshape(scope, y, shape), x);
}

const struct onnx_op onnx_algebra_ops[] = {
    {"Det", run_determinant, "x", .since = 11},
    {"Einsum", run_einsum, "w*", .since = 12,
     .rules = ONNX_RULES({"equation", ONNX_TEXT, .is_required = true}), .check = check_einsum,
     .limits = "over 64 operands; sums of products of integers"},
    {0},
};
